/* Counts a loop of MPI_Test or its kin as waiting, unless the thread works between the calls. */
#pragma once

#include "base/base.h"

/* `step` is the rank's. A program that looks once in each step is in no such loop. */
void polls_attach_to_mpi(const _Atomic int64_t *step);
