/* What trainrun runs beside a job: --on-checkpoint, --on-end and --mlflow. None of them can change
 * the job's outcome. */
#pragma once

#include "supervisor/hooks/checkpoint_hook.h"

typedef struct hooks {
    const settings_t *settings;
    int signals;       /* from attempt_open_signals */
    double time_limit; /* on clock_now */
    path_t trial_dir;  /* empty until it is certain */
    checkpoint_hook_t on_checkpoint;
    side_process_t on_end, sync;
    double job_ended; /* on clock_now */
    bool sync_was_told, sync_was_restarted;
    bool told_of_wait; /* the user, who may now mean the hooks by a Ctrl-C */
    bool is_hurried;   /* each wait is for the grace period at most */
    bool is_abandoned; /* there is no wait at all */
} hooks_t;

hooks_t hooks_make(const settings_t *settings, int signals, double time_limit);

/* Only for a trial that is there to stay: a server would keep any other. */
void hooks_follow(hooks_t *hooks, const char *trial_dir);
/* Call it now and then. */
void hooks_tend(hooks_t *hooks);
/* For one that has asked the job to stop. `at_once` is for a second Ctrl-C. */
void hooks_hurry(hooks_t *hooks, bool at_once);

/* After the last attempt, both of these, which wait. The trial must be held for the first. For the
 * second it should not be, so that the command may resume or remove it. */
void hooks_catch_up(hooks_t *hooks);
void hooks_run_on_end(hooks_t *hooks, int exit_status);

/* Runs --mlflow alone, for a trial that has ended, and waits for it. */
void hooks_sync_again(const settings_t *settings, int signals, double time_limit,
                      const char *trial_dir);
