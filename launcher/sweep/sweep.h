/* A sweep's directory, and what is known of each of its trials. */
#pragma once

#include "store/choice/standing.h"
#include "store/record/lock.h"
#include "store/record/record.h"
#include "tune/sweep_file.h"

typedef struct sweep_trial {
    trial_status_t status; /* unknown while it waits for its turn */
    char *directory;       /* once it has been found */
    standing_t standing;   /* by itself, and not yet with the rest of its point */
} sweep_trial_t;

/* One choice of parameters. Its trials, one for each of the file's repeats, follow each other. */
typedef struct sweep_point {
    json_t *values; /* of the domains, once it has been chosen */
    double *place;  /* the same, as a searcher that learns sees them */
} sweep_point_t;

typedef struct sweep {
    sweep_file_t file;
    goal_t goal;
    int64_t seed, count, repeats;
    bool may_repeat; /* a random search may draw a point twice, as it did before format 3 */
    path_t experiment_dir, directory, name;
    lock_t *lock;
    parent_t *parent; /* or NULL */
    sweep_trial_t *trials;
    sweep_point_t *points;
    /* For each domain, and last for the metric: whether some trial has read it or logged it, and
     * whether one has ended well without. */
    struct usage {
        bool is_used, was_missed;
    } * usage;
} sweep_t;

/* Set `file` first. This makes the directory, or with --resume finds it and how far it got.
 * It puts the sweep's parent in the settings. */
train_status_t sweep_open(sweep_t *sweep, settings_t *settings, char *const *command);
/* In place of that, for a sweep that is only looked at. It stores nothing. */
void sweep_imagine(sweep_t *sweep, int64_t point_count);
void sweep_close(sweep_t *sweep);

path_t sweep_trial_name(const sweep_t *sweep, int64_t index);
/* Reads a trial's score, and its status unless that is `known`. False if it has no readable
 * directory yet. */
bool sweep_refresh_trial(sweep_t *sweep, int64_t index, trial_status_t known);
/* Does it have nothing left to do? One that has not begun has not, once its point has been stopped.
 */
bool sweep_trial_is_done(const sweep_t *sweep, int64_t index);
/* The trials that have begun, best first. The caller frees it. */
standing_t *sweep_rank(const sweep_t *sweep, size_t *count);

/* sweep_command.c */

/* From the words that were typed, and those in the file at `path`. It may have macros. */
train_status_t sweep_command_make(const sweep_file_t *file, const char *path, char *const *typed,
                                  strings_t *words);
/* That for one trial, which has these settings. `used` gains the parameters that the macros pass.
 */
train_status_t sweep_command_for(const sweep_t *sweep, int64_t index, const settings_t *settings,
                                 char *const *command, strings_t *words, json_t *used);
/* A scanned program can have no other parameters than `used`, and no other metrics than the
 * patterns'. */
train_status_t sweep_command_check_scanned(const sweep_t *sweep, const settings_t *settings,
                                           json_t *used);

/* sweep_choices.c. The caller frees what these give. */

/* Gives the trial its values, unless it has them. A choice that depends on the trials so far is
 * stored first. */
train_status_t sweep_choose(sweep_t *sweep, int64_t index);
void sweep_load_choices(sweep_t *sweep);
/* The deviation that chance gives a point's score, or NaN if that is not known. */
double sweep_noise(const sweep_t *sweep);
/* Of a trial that has been given them: an array by domain, which is lent; and objects, nested and
 * by dotted name. */
const json_t *sweep_trial_values(const sweep_t *sweep, int64_t index);
json_t *sweep_trial_tree(const sweep_t *sweep, int64_t index);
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
