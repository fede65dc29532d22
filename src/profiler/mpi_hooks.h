/* How libtrain_mpi reaches the library, which may be static or loaded later: it exports a pointer
 * to these, and the library sets it. Another layout needs another name. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct mpi_hooks {
    void (*begin)(const char *name);
    void (*end)(void);
} mpi_hooks_t;

#define MPI_HOOKS_SYMBOL "train_mpi_hooks_1"

/* Likewise, around each blocking collective. `comm` is its communicator as the program passed it,
 * which from Fortran is an address. `end` is called only if `begin` returns true. */
typedef struct mpi_collective_hooks {
    bool (*begin)(uintptr_t comm, bool from_fortran);
    void (*end)(void);
} mpi_collective_hooks_t;

#define MPI_COLLECTIVE_HOOKS_SYMBOL "train_mpi_collective_hooks_1"

/* What Open MPI prints when it is about to abort, if told to wait first. A wrapper looks for it. */
#define MPI_ABORT_NOTICE "] Delaying for 1 seconds before aborting"
