/* An attempt's uncommitted changes. git runs while the job starts, and nothing waits for it. */
#pragma once

#include "store/record/trial.h"

/* Start it zeroed. */
typedef struct git_diff {
    char *commit; /* until git has been started */
    pid_t pid;
    int output;
    double deadline;
    mode_t mode;
    bool is_known;
    buffer_t text;
    path_t stored; /* where it has been written, or empty */
} git_diff_t;

/* For a new attempt. git starts at the next git_diff_tend, so that the starter goes first. */
void git_diff_begin(git_diff_t *diff);

/* Stores the diff in the trial once there is one; `trial` may be NULL, or another than before. */
void git_diff_tend(git_diff_t *diff, const trial_t *trial, const char *attempt_id);

/* Saves the record, if it has yet to say what was found. */
train_status_t git_diff_record(const git_diff_t *diff, trial_t *trial);

/* Are the changes to that attempt's commit known to be others now? It waits a moment for git. */
bool git_diff_has_changed(const char *trial_dir, const attempt_record_t *attempt);

/* Ends git, if it still runs. */
void git_diff_clear(git_diff_t *diff);
