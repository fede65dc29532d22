/* Makes a checkpoint of the newest snapshot that a trial's hosts hold, and clears their memory. */
#pragma once

#include "supervisor/supervisor.h"

/* Both are for a trial whose record says that there may be some. They say what has come of it, and
 * note in the record, without saving that, if they are gone. */

/* Before a restart. The checkpoint is an interim one. */
void rescue_snapshots(const attempt_plan_t *job, trial_t *trial);
/* When no attempt follows. Hosts that prove to be lost are dropped from `starter`, which is the
 * job's. `is_hurried` is for a job that has been asked to stop, or whose storage has stalled. */
void rescue_snapshots_at_end(const attempt_plan_t *job, starter_t *starter, trial_t *trial,
                             bool is_hurried);
