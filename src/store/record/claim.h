/* Finds or makes the trial that the settings ask for, and locks it. */
#pragma once

#include "config/launch_spec.h"
#include "store/record/trial.h"

/* `claimed` is the one that trainrun holds, or NULL. `program` gives the default experiment.
 * *existed tells a resumed trial from a new one. */
train_status_t trial_claim(const settings_t *settings, const trial_address_t *claimed,
                           const char *program, const char *job, trial_t **trial, bool *existed);

/* It borrows from the trial. */
trial_address_t trial_address(const trial_t *trial);
/* EXPERIMENT's directory in the storage. */
path_t experiment_directory(const settings_t *settings, const char *experiment);
