/* A sweep's directory, and what is known of each of its trials. */
#pragma once

#include "store/record/lock.h"
#include "store/record/record.h"
#include "tune/sweep_file.h"

typedef struct sweep_trial {
    trial_status_t status; /* unknown while it waits for its turn */
    char *directory;       /* once it has been found */
    int64_t steps;
    double score;   /* the metric's last value, or NaN */
    json_t *values; /* of the domains, once a searcher that learns has chosen them */
    double *point;  /* the same, as it sees them */
} sweep_trial_t;

typedef struct sweep {
    sweep_file_t file;
    int64_t seed, count;
    path_t experiment_dir, directory, name;
    lock_t *lock;
    parent_t *parent; /* or NULL */
    sweep_trial_t *trials;
    /* For each domain, and last for the metric: whether some trial has read it or logged it, and
     * whether one has ended well without. */
    struct usage {
        bool is_used, was_missed;
    } * usage;
} sweep_t;

/* Set `file` first. This makes the directory, or with --resume finds it and how far it got.
 * It puts the sweep's parent in the settings. */
train_status_t sweep_open(sweep_t *sweep, settings_t *settings, char *const *command);
void sweep_close(sweep_t *sweep);

path_t sweep_trial_name(const sweep_t *sweep, int64_t index);
/* Reads a trial's status and score. False if it has no readable directory yet. */
bool sweep_refresh_trial(sweep_t *sweep, int64_t index);

/* sweep_choices.c. The caller frees what these give. */

/* Gives the trial its values, unless it has them. A choice that depends on the trials so far is
 * stored first. */
train_status_t sweep_choose(sweep_t *sweep, int64_t index);
void sweep_load_choices(sweep_t *sweep);
/* Of a trial that has been given them: an array by domain, and an object by dotted name. */
json_t *sweep_trial_values(const sweep_t *sweep, int64_t index);
json_t *sweep_trial_params(const sweep_t *sweep, int64_t index);

/* sweep_usage.c: parameters that no trial reads, and a metric that none logs. */

/* For a trial that has ended. It warns of each at the first trial that ends well without it. */
void sweep_note_usage(sweep_t *sweep, int64_t index);
/* False, having said why, if the trials cannot be compared. */
bool sweep_check_usage(const sweep_t *sweep);

/* What a sweep prints. */

/* The live table: the running trials, then the best of the others. */
void sweep_view_draw(const sweep_t *sweep);
void sweep_view_trial_ended(const sweep_t *sweep, int64_t index);
/* Returns the best trial, or -1 for none. */
int64_t sweep_best_trial(const sweep_t *sweep);
void sweep_view_table(const sweep_t *sweep);

/* Stores the best trial's parameters as a file; and unless `quiet`, names it and says what
 * mattered. */
void sweep_conclude(const sweep_t *sweep, bool quiet);

/* Many trials side by side, each under a supervisor of its own. Both return the exit status. */
int run_sweep(settings_t *settings, char **command);

/* As the supervisor of one such trial. */
#define SWEEP_TRIAL_FLAG "--sweep-trial"
int run_sweep_trial(char **command);
