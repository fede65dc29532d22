/* The trial from the outside: starts mpirun or srun, and sees the trial through all its attempts.
 */
#pragma once

#include "config/launch_spec.h"

/* Returns the exit status. It fills in the spec, which must be its to clear. */
int run_supervisor(const settings_t *settings, launch_spec_t *spec, char **command);
