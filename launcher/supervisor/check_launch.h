#pragma once

#include "starters/starter.h"

/* Chooses the starter, and refuses what can be refused before there is a trial, so that a slip
 * leaves nothing behind. Returns 0, or an exit status with the error text set. */
int check_launch(const json_t *settings, char **command, starter_t *starter);
