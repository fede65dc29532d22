/* Which trials `rm` may delete. Other commands take the likeliest meaning of a word; it may not. */
#pragma once

#include "cli/catalog.h"

/* Adds the directories of the trials that `target` clearly means, unless they are there already.
 * Those that never got started go in the second set. */
train_status_t rm_find_trials(const command_line_t *given, const char *target,
                              strings_t *directories, strings_t *unstarted);

/* Those that were set aside too. A user's "checkpoint_notes" or "checkpoint_5.pt" is not one. */
bool rm_is_checkpoint_name(const char *name);

train_status_t rm_refuse_link(const char *path);
/* Found out later, it would leave a protected checkpoint hidden, and the older ones gone. */
train_status_t rm_check_writable(const char *directory);
/* Adds up a tree's bytes. It refuses one that holds what a person would not think of as its own. */
train_status_t rm_survey(const char *path, uint64_t *bytes);
