/* The rank that mpirun, mpiexec or srun has made this process. launcher/starters/ is the other
 * side: how trainrun runs them. */
#pragma once

#include "base/base.h"

/* Only Hydra, which is MPICH's mpiexec, sets it. */
#define HYDRA_LOCAL_SIZE_VARIABLE "MPI_LOCALNRANKS"

typedef struct mpi_launcher {
    const char *rank_variable, *size_variable, *local_rank_variable, *local_size_variable;
    bool needs_local_rank; /* another launcher sets the same rank and size */
    bool may_be_srun;
    bool means_one_job;   /* else its tasks may be separate trials */
    bool refuses_nesting; /* it will not start inside one of its own ranks */
    bool is_slow_to_kill; /* the other ranks live on for a second after one has failed */
    /* Optional: has it bound the ranks with nobody having asked? */
    bool (*binds_by_default)(void);
} mpi_launcher_t;

typedef struct launched_rank {
    int rank, size;
    int local_rank, local_size; /* -1 if the launcher does not say */
    const mpi_launcher_t *launcher;
    bool is_srun_task;
} launched_rank_t;

/* srun has started the whole job on one node. Under it, MPI can add no process later. */
static inline bool launched_rank_fills_one_node(const launched_rank_t *launched)
{
    return launched->is_srun_task && launched->local_size == launched->size;
}

/* False if none started it. */
bool launched_rank_read(launched_rank_t *launched);
/* Where that is false: a variable that gives this process a rank, but of no job whose size is
 * told. NULL if there is none. */
const char *launched_rank_stray_variable(void);

/* How many processes torchrun has started, if this is one of them; else 0. */
int torchrun_size(void);
/* Fails if there are several, unless each is also a rank of an MPI job of that size. */
train_status_t torchrun_refuse(void);
