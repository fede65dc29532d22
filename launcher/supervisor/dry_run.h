#pragma once

#include "starters/starter.h"

/* Prints what would be started, and where, on stdout. */
void dry_run_print(const settings_t *settings, char **command, const starter_t *starter);
