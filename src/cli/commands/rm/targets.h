/* Which trials `rm` may delete. Other commands take the likeliest meaning of a word; it may not. */
#pragma once

#include "cli/catalog.h"

/* Adds the directories of the trials that `target` clearly means, unless they are there already. */
train_status_t rm_find_trials(const command_line_t *given, const char *target,
                              strings_t *directories);
