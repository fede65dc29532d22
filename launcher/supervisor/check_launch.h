#pragma once

#include "starters/starter.h"

/* Chooses the starter, and refuses what can be refused before there is a trial, so that a slip
 * leaves nothing behind. Returns 0, or an exit status with the error text set. */
int check_launch(const settings_t *settings, const launch_spec_t *spec, char **command,
                 starter_t *starter);
