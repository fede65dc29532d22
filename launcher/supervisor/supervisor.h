/* The trial from the outside: starts mpirun or srun, and sees the trial through all its attempts.
 */
#pragma once

#include <jansson.h>

/* Returns the exit status. */
int run_supervisor(json_t *settings, char **command);
