/* What else relies on the trials or checkpoints that `rm` was given: their sweeps, and trials that
 * started from their checkpoints. */
#pragma once

#include "cli/catalog.h"

/* TRAIN_ERR_BUSY if one could not go on afterwards. Each that would lose less gets a warning. */
train_status_t rm_check_dependents(const command_line_t *given, const strings_t *directories,
                                   strings_t *warnings);
