/* --on-checkpoint: runs the command for each held checkpoint, one at a time and oldest first. */
#pragma once

#include "config/settings.h"
#include "supervisor/hooks/side_process.h"

typedef struct checkpoint_hook {
    const settings_t *settings;
    side_process_t process;
    int64_t latest;        /* the number of the one that it was last started for, or -1 */
    size_t next_complaint; /* at this many that wait */
    double next_look;
} checkpoint_hook_t;

checkpoint_hook_t checkpoint_hook_make(const settings_t *settings);

/* With `looks_now`, there is nothing left to do if it leaves no process running. */
void checkpoint_hook_tend(checkpoint_hook_t *hook, const char *trial_dir, bool looks_now);

/* When the job is over. Checkpoints that the command has not finished with stay held. */
void checkpoint_hook_close(checkpoint_hook_t *hook, const char *trial_dir);
