/* trainrun's command line, and its --help. */
#pragma once

#include "config/settings.h"

typedef struct arguments {
    settings_t flags; /* those that the command line gives */
    char **command;   /* the program and its arguments; it ends with NULL */
    bool is_answered; /* it asked for the help or the version, which has been printed */
} arguments_t;

train_status_t arguments_parse(char **argv, arguments_t *arguments);
