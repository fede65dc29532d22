/* Finds or makes the trial that the settings ask for, and locks it. */
#pragma once

#include "config/launch_spec.h"
#include "store/record/trial.h"

typedef struct claim {
    const settings_t *settings;
    const char *program; /* it gives the default experiment */
    char *const *command;
    const char *job;
    const trial_address_t *claimed; /* the trial that trainrun holds, or NULL */

    /* What trial_claim found. */
    bool existed;
    path_t why_new; /* for the user, if a resume was asked for and there is none */
} claim_t;

train_status_t trial_claim(claim_t *claim, trial_t **trial);

/* The trial that --resume-from names. */
train_status_t trial_find_named(const settings_t *settings, path_t *directory);

/* Is the folder's name other than the trial's own NAME_ID? A copy is picked only by its path. */
bool trial_is_copy(const char *directory, const trial_record_t *record);

/* It borrows from the trial. */
trial_address_t trial_address(const trial_t *trial);

/* EXPERIMENT's directory in the storage. */
path_t experiment_directory(const settings_t *settings, const char *experiment);
