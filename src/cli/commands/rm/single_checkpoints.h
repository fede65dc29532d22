/* `rm` of checkpoints that are named one by one, also of a trial that is running. */
#pragma once

#include "cli/cli.h"

int rm_single_checkpoints(const command_line_t *given);
