/* Finds or makes the trial that the settings ask for, and locks it. */
#pragma once

#include "store/choice/lookup.h"
#include "store/choice/parent.h"

typedef struct claim {
    const settings_t *settings;
    const launch_spec_t *launch; /* with the trial that trainrun holds, if this is its rank 0 */
    const char *program;         /* it gives the default experiment */
    char *const *command;
    const char *job;
    bool leaves_parent; /* to rank 0, whose host may have other disks than this one */

    /* What trial_claim found. */
    bool existed;
    strings_t notes;  /* for the user, if a resume was asked for and there is none */
    parent_t *parent; /* for parent_adopt */
} claim_t;

/* If it fails it leaves no new trial behind. Free the claim in any case. */
train_status_t trial_claim(claim_t *claim, trial_t **trial);
void claim_free(claim_t *claim);

/* It borrows from the trial. */
trial_address_t trial_address(const trial_t *trial);
