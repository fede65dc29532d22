/* What the supervisor sends to every wrapper. It travels, encoded, in variables: on mpirun's
 * command line a lone ":" would start another program, and other users could read it. */
#pragma once

#include "base/strings.h"

#include <jansson.h>

/* The only argument of a wrapper that a supervisor starts. */
#define WRAPPER_FLAG "--wrap-rank"

/* Adds the parcel to `variables`, as NAME=VALUE. */
train_status_t parcel_pack(const json_t *settings, char *const *command, strings_t *variables);

typedef struct parcel {
    json_t *settings;
    char *working_dir;
    strings_t command;
} parcel_t;

/* Takes it out of this process's environment, and sets the variables that it carries. */
train_status_t parcel_unpack(parcel_t *parcel);
void parcel_free(parcel_t *parcel);
