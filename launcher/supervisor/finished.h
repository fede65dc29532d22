/* A command that a trial has carried out already. */
#pragma once

#include "store/record/trial.h"

bool finished_has_nothing_new(trial_t *trial, const settings_t *settings, char *const *command);
/* Says so, and whether the code has changed since. */
void finished_say(const trial_t *trial, char *const *command);
