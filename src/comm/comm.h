/* The process's one connection to the other ranks, on a private communicator. No caller sees an
 * MPI type. Everything here is collective unless it says otherwise. */
#pragma once

#include "aggregate/team.h"
#include "aggregate/tree.h"

/* Local: may this thread make the MPI calls of a start? */
train_status_t comm_check_thread(void);

/* Starts MPI if nobody has. `parent` points to an MPI_Comm, or is NULL for MPI_COMM_WORLD.
 * `on_finalize` runs when the program begins MPI_Finalize. */
train_status_t comm_start(const void *parent, void (*on_finalize)(void), layout_t *layout);
/* Ends MPI too, if it was started here and is not ending already. */
void comm_stop(void);

/* These six are local. */
team_t comm_team(void);
const void *comm_for_program(void);     /* points to an MPI_Comm, or is NULL before a start */
bool comm_has_own_gpus(void);           /* the ranks of this node see different GPUs */
int comm_place_among_gpu_sharers(void); /* the ranks of this node that see the same GPUs */
bool comm_is_threaded(void);            /* any thread may call MPI at any time */
/* Is this the thread whose calls of the library may turn into MPI calls? With `unannounced`, also
 * in a call that the program would not think of as one. */
bool comm_is_mpi_thread(bool unannounced);
path_t comm_library_version(void);

/* Local: from now on, keeps the `mpi` of a collective_counts_t, if libtrain_mpi is loaded. */
void comm_count_program_collectives(_Atomic uint32_t *counter);

/* Gives every rank the status and the error text of the lowest rank that failed. */
train_status_t comm_agree(train_status_t status);

train_status_t comm_broadcast(void *data, size_t bytes, int root);

typedef enum element {
    ELEMENT_FLOAT,
    ELEMENT_DOUBLE,
    ELEMENT_INT64,
} element_t;

/* In place. `how` is any up to TRAIN_REDUCE_LAST, but integers have no mean. */
train_status_t comm_allreduce(void *data, size_t count, element_t element, train_reduction_t how);
/* In place: the bits that any rank has set. */
train_status_t comm_combine_bits(unsigned *bits);

/* In place, over the ranks' shares by shard_of. `scratch` has comm_share_scratch_bytes. */
train_status_t comm_allgather(void *data, int64_t count, size_t item_bytes, void *scratch);
train_status_t comm_reduce_scatter(float *data, int64_t count, train_reduction_t how,
                                   void *scratch);
size_t comm_share_scratch_bytes(void); /* local */

/* Merges each child's `data` into this rank's, in order, so that rank 0's comes to stand for all.
 * `heard` is room for one more. */
train_status_t comm_fold_up_tree(const layout_t *layout, void *data, void *heard, size_t bytes,
                                 void (*merge)(void *into, const void *from));

/* A barrier that runs `work` while it waits. */
train_status_t comm_barrier_while(void (*work)(void *), void *data);

/* On rank 0, *all becomes an array of every rank's value. It agrees on its outcome. */
train_status_t comm_gather_json(const json_t *value, json_t **all);
