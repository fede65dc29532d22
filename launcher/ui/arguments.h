/* trainrun's command line, and its --help. */
#pragma once

#include <jansson.h>
#include <train/train.h>

typedef struct arguments {
    json_t *flags;    /* a layer of settings */
    char **command;   /* the program and its arguments; it ends with NULL */
    bool is_answered; /* it asked for the help or the version, which has been printed */
} arguments_t;

train_status_t arguments_parse(char **argv, arguments_t *arguments);
