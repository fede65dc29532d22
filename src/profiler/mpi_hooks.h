/* How libtrain_mpi reaches the library, which may be static or loaded later: it exports a pointer
 * to these, and the library sets it. Another layout needs another name. */
#ifndef TRAIN_PROFILER_MPI_HOOKS_H
#define TRAIN_PROFILER_MPI_HOOKS_H

typedef struct mpi_hooks {
    void (*begin)(const char *name);
    void (*end)(void);
} mpi_hooks_t;

#define MPI_HOOKS_SYMBOL "train_mpi_hooks_1"

#endif
