/* The evidence that a whole host is gone. The names are the job's, and NULL means none. */
#pragma once

#include "watchdog/job.h"

/* One whose wrappers have all been silent for that long, while others have not. */
const char *job_silent_host(const job_t *job, double least_s);

/* After the starter has exited: one that gave no sign of life as the job ended. It may wait a few
 * seconds for the others' marks. `survivors_dir` may be NULL. */
const char *job_vanished_host(const job_t *job, const char *survivors_dir);
