/* The parts that trainrun can play. Each returns the exit status. */
#pragma once

#include "arguments.h"
#include "system/mpi_settings.h"

/* On the outside: starts mpirun or srun, and sees the trial through all its attempts. */
int run_supervisor(json_t *settings, char **command);

/* Many trials side by side, each under a supervisor of its own; and as such a supervisor. */
#define SWEEP_TRIAL_FLAG "--sweep-trial"
int run_sweep(json_t *settings, char **command);
int run_sweep_trial(char **command);

/* As the wrapper of a rank that a supervisor has started. */
int run_supervised_wrapper(void);

/* As the wrapper of a rank that the user's own mpirun or srun has started. */
int run_independent_wrapper(const arguments_t *arguments, const launched_rank_t *place);
