/* {param:NAME} and {trial:dir}, in a program's arguments. */
#pragma once

#include "config/settings.h"

bool placeholders_are_in(char *const *command);
/* Adds the names of the parameters that a word asks for. */
void placeholders_list(const char *word, strings_t *names);

/* Adds the command to `words`, with the settings' parameters in place. An argument with a null one
 * is left out. `used`, an object, gains those that were used, by name. */
train_status_t placeholders_fill(char *const *command, const settings_t *settings,
                                 const char *trial_dir, strings_t *words, json_t *used);
/* Takes out the flag that such an argument was the value of, if the last of `words` is one. */
void placeholders_drop_flag(const char *word, strings_t *words);
