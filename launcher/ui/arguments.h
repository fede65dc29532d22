/* trainrun's command line. */
#pragma once

#include <jansson.h>
#include <train/train.h>

typedef struct arguments {
    json_t *flags;  /* as settings */
    char **command; /* the program and its arguments; it ends with NULL */
    bool help, version;
} arguments_t;

train_status_t arguments_parse(char **argv, arguments_t *arguments);
