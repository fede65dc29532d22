/* The tensors that the program has added, and what the ranks do with them together. */
#pragma once

#include "platform/memory_room.h"
#include "store/state/planning/share.h"
#include "store/state/staging.h"

/* What the ranks have agreed on about their replicas. */
typedef struct replica_facts {
    bool are_compared; /* some box of the plan has holders that are taken to be equal */
    bool are_compared_late, some_differ;
    bool are_in_doubt; /* the next save compares them first, and plans by what it finds */
    uint64_t saves_while_differing;
    strings_t reported; /* on rank 0: a set */
} replica_facts_t;

typedef struct training_state {
    pthread_mutex_t mutex; /* for this group */
    registry_t registry;
    bool is_planned; /* it has not changed since `share` was made */
    bool may_warm;   /* the staging memory is still the service thread's to prepare */
    train_state_check_f check;
    void *check_user;

    _Atomic double warm_at; /* or 0 */
    atomic_bool has_tensors;
    atomic_bool is_undefined; /* the run has failed to load its checkpoint */
    /* Since the latest save: the program has called the fence; and that, or anything else that
     * lets a fenced tensor change. */
    atomic_bool has_fenced, may_have_changed;
    replica_facts_t replicas;
    cgroup_t cgroup; /* from the first use of the staging memory */
    bool has_cgroup;
    /* A save in the background uses these. */
    share_t *share; /* NULL until the first plan */
    staging_t staging;
} training_state_t;

/* training_state.c. These are local. */
void training_state_init(training_state_t *state);
train_status_t training_state_add(train_context_t *ctx, const train_tensor_t *tensor);
void training_state_remove(train_context_t *ctx, const char *name);
/* What its train_state_check_f says, if it has one. */
saved_error_t training_state_ask_program(training_state_t *state);
/* How much more memory this rank may take, if every rank of its host takes as much. */
memory_room_t training_state_find_room(train_context_t *ctx);
/* Sizes the staging memory for the share, within --checkpoint-memory. It fails if the host or the
 * job's memory limit leaves less, and there may then be some all the same. */
train_status_t training_state_reserve(train_context_t *ctx);

/* For the service thread: it spares the first save of a program that never restores its page
 * faults. Any other thread calls the second before it first uses the staging memory. */
void training_state_warm_if_due(train_context_t *ctx);
void training_state_take_staging(training_state_t *state);

/* These are collective, and agree on their outcome. The first makes `share` from the registry. It
 * reads the replicas to find those that differ if it `compares`, and else takes them to be equal.
 */
train_status_t training_state_plan(train_context_t *ctx, bool compares);
/* The same for other tensors, by the checksums that they have. */
train_status_t training_state_plan_for(train_context_t *ctx, const tensor_list_t *tensors,
                                       json_t *ties, share_t **share);
train_status_t training_state_check_replicas(train_context_t *ctx);

/* restore.c. The first is collective, and agrees on its outcome. It leaves *next_step alone if it
 * is refused, and so has changed nothing. */
train_status_t training_state_restore(train_context_t *ctx, int64_t *next_step);
bool training_state_find(train_context_t *ctx, const char *name, train_tensor_t *found);
train_status_t training_state_read(train_context_t *ctx, const char *name, void *data,
                                   size_t *size);
