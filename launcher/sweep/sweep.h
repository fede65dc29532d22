/* A sweep's directory, and what is known of each of its trials. */
#pragma once

#include "store/record/lock.h"
#include "store/record/record.h"
#include "tune/sweep_file.h"

typedef struct sweep_trial {
    trial_status_t status; /* unknown while it waits for its turn */
    char *directory;       /* once it has been found */
    int64_t steps;
    double score; /* the metric's last value, or NaN */
} sweep_trial_t;

typedef struct sweep {
    sweep_file_t file;
    int64_t seed, count;
    path_t experiment_dir, directory, name;
    lock_t *lock;
    sweep_trial_t *trials;
} sweep_t;

/* Set `file` first. This makes the directory, or with --resume finds it and how far it got. */
train_status_t sweep_open(sweep_t *sweep, const settings_t *settings, char *const *command);
void sweep_close(sweep_t *sweep);

path_t sweep_trial_name(const sweep_t *sweep, int64_t index);
/* Reads a trial's status and score. False if it has no readable directory yet. */
bool sweep_refresh_trial(sweep_t *sweep, int64_t index);

/* What a sweep prints. */

/* The live table: the running trials, then the best of the others. */
void sweep_view_draw(const sweep_t *sweep);
void sweep_view_trial_ended(const sweep_t *sweep, int64_t index);
void sweep_view_conclude(const sweep_t *sweep);

/* Many trials side by side, each under a supervisor of its own. Both return the exit status. */
int run_sweep(settings_t *settings, char **command);

/* As the supervisor of one such trial. */
#define SWEEP_TRIAL_FLAG "--sweep-trial"
int run_sweep_trial(char **command);
