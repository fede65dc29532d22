/* Which of an experiment's trials --resume or --resume-same goes on with. */
#pragma once

#include "store/record/trial.h"

typedef struct wanted {
    const settings_t *settings;
    char *const *command;
    const char *experiment, *name; /* the name may be NULL */
    path_t experiment_dir;
    const strings_t *requeued_jobs;
} wanted_t;

/* Opens it for `job`. If there is none it leaves *trial NULL, and adds lines for the user on those
 * that came near. */
train_status_t match_open(const wanted_t *wanted, const char *job, trial_t **trial,
                          strings_t *notes);
