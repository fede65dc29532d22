/* Makes a checkpoint of the newest snapshot that a trial's hosts hold, and clears their memory. */
#pragma once

#include "supervisor/supervisor.h"

/* It does nothing if the record says that they hold none. It says what has come of it, and notes in
 * the record, without saving that, if they are gone. `is_hurried` is for a job that has been asked
 * to stop, or whose storage has stalled. */
void rescue_snapshots(const attempt_plan_t *job, trial_t *trial, bool is_final, bool is_hurried);
