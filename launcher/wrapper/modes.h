/* trainrun as the wrapper of one rank. Both return the exit status. */
#pragma once

#include "site/launched_rank.h"
#include "ui/arguments.h"

/* A supervisor has started it. */
int run_supervised_wrapper(void);
/* The user's own mpirun or srun has. */
int run_independent_wrapper(const arguments_t *arguments, const launched_rank_t *place);
