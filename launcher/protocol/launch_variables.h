/* What the supervisor sends to every wrapper. It travels, encoded, in variables: on mpirun's
 * command line a lone ":" would start another program, and other users could read it. */
#pragma once

#include "config/launch_spec.h"
#include "process/suspend.h"

/* Adds them to `variables`, as NAME=VALUE. `starter` is the name of the starter's kind. */
train_status_t launch_variables_make(const settings_t *settings, const launch_spec_t *spec,
                                     const char *starter, char *const *command,
                                     strings_t *variables);

typedef struct wrapper_input {
    settings_t settings;
    launch_spec_t spec;
    char *starter, *working_dir;
    strings_t command;
    bool ignores_interrupt; /* the supervisor was started with SIGINT ignored */
} wrapper_input_t;

/* Takes them out of this process's environment, and sets the user's variables that they carry. */
train_status_t launch_variables_take(wrapper_input_t *input);
void wrapper_input_free(wrapper_input_t *input);
