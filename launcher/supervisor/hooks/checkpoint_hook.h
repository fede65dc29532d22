/* --on-checkpoint: runs the command for each held checkpoint, one at a time and oldest first. One
 * for which it fails stays held, and has another turn after a pause. */
#pragma once

#include "config/settings.h"
#include "supervisor/hooks/side_process.h"

typedef struct hook_retry {
    int64_t checkpoint;
    int failures, most_failures; /* the second is 0 for as long as the job runs */
    double due;
} hook_retry_t;

typedef struct checkpoint_hook {
    const settings_t *settings;
    side_process_t process;
    int64_t running;               /* the number of the one that the process is for */
    int64_t latest;                /* of the newest that has had a turn, or -1 */
    LIST_OF(hook_retry_t) retries; /* oldest first, as their first turns were */
    bool has_job_ended;
    size_t next_complaint; /* at this many that wait */
    double next_look;
} checkpoint_hook_t;

checkpoint_hook_t checkpoint_hook_make(const settings_t *settings);

/* With `looks_now`, it gives whether there is anything left to do. */
bool checkpoint_hook_tend(checkpoint_hook_t *hook, const char *trial_dir, bool looks_now);
/* In the background, those that only the command had kept. */
bool checkpoint_hook_is_deleting(void);

/* When the job is over, in this order. After the first, each checkpoint has only a few more turns.
 * Those that the command has not finished with stay held after the second. */
void checkpoint_hook_limit_retries(checkpoint_hook_t *hook);
void checkpoint_hook_close(checkpoint_hook_t *hook, const char *trial_dir);
