/* How libtrain_mpi reaches the library, which may be static or loaded later: it exports a pointer
 * to these, and the library sets it. Another layout needs another name. */
#pragma once

#include <stdatomic.h>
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

/* Likewise, around MPI_Test and its kin. */
typedef struct mpi_poll_hooks {
    bool (*begin)(void);
    void (*end)(bool found);
} mpi_poll_hooks_t;

#define MPI_POLL_HOOKS_SYMBOL "train_mpi_poll_hooks_1"

/* clang-format off */
#define RECORDED_MPI_CALLS(each) \
    each(Barrier) each(Bcast) each(Reduce) each(Allreduce) each(Reduce_scatter) \
    each(Reduce_scatter_block) each(Scan) each(Exscan) each(Gather) each(Gatherv) each(Scatter) \
    each(Scatterv) each(Allgather) each(Allgatherv) each(Alltoall) each(Alltoallv) each(Alltoallw) \
    each(Comm_dup) each(Comm_split) each(Comm_split_type) each(Comm_create) each(Cart_create) \
    each(Win_create) each(Ibarrier) each(Ibcast) each(Ireduce) each(Iallreduce) \
    each(Ireduce_scatter_block) each(Iallgather) each(Ialltoall)
/* clang-format on */
#define MPI_CALL_NUMBER(Name) MPI_CALL_##Name,

enum {
    LAST_LIBRARY_CALL = 63, /* up to here, a number is a waiting_call_t */
    RECORDED_MPI_CALLS(MPI_CALL_NUMBER)
};

/* The arguments are as the program passed them, which from Fortran is by their addresses. */
typedef struct mpi_collective {
    uint16_t call;
    bool from_fortran, is_nonblocking, has_count, has_root, root_has_own_count;
    uintptr_t comm, count, type, root, root_count, root_type;
} mpi_collective_t;

/* Called before each of those. It gives a flag to be cleared after the call, or NULL. */
typedef atomic_bool *(*mpi_recorder_hook_f)(const mpi_collective_t *call);

#define MPI_RECORDER_HOOK_SYMBOL "train_mpi_recorder_hook_1"

/* Called before MPI_Finalize. */
typedef void (*mpi_finalize_hook_f)(void);

#define MPI_FINALIZE_HOOK_SYMBOL "train_mpi_finalize_hook_1"

/* What Open MPI prints when it is about to abort, if told to wait first. A wrapper looks for it. */
#define MPI_ABORT_NOTICE "] Delaying for 1 seconds before aborting"
