/* --resume-from: finds the trial, and with no program, starts it as it was started before. */
#pragma once

#include "config/settings.h"

/* If `command` is empty, this fills it in, adds the recorded settings, and enters the recorded
 * working directory. */
train_status_t recorded_launch_prepare(settings_t *settings, strings_t *command);
