/* Many trials side by side, each under a supervisor of its own. Both return the exit status. */
#pragma once

#include "config/settings.h"

int run_sweep(settings_t *settings, char **command);

/* As the supervisor of one such trial. */
#define SWEEP_TRIAL_FLAG "--sweep-trial"
int run_sweep_trial(char **command);
