/* How libtrain_mpi reaches the library, which may be static or loaded later: it exports a pointer
 * to these, and the library sets it. Another layout needs another name. */
#pragma once

typedef struct mpi_hooks {
    void (*begin)(const char *name);
    void (*end)(void);
} mpi_hooks_t;

#define MPI_HOOKS_SYMBOL "train_mpi_hooks_1"

/* What Open MPI prints when it is about to abort, if told to wait first. A wrapper looks for it. */
#define MPI_ABORT_NOTICE "] Delaying for 1 seconds before aborting"
