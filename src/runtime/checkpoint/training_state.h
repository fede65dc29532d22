/* The tensors that the program has added, and what the ranks do with them together. */
#pragma once

#include "store/state/plan.h"
#include "store/state/staging.h"

typedef struct training_state {
    pthread_mutex_t mutex; /* for these three */
    registry_t registry;
    bool is_planned; /* it has not changed since `share` was made */
    saved_error_t failed_add;

    atomic_bool is_undefined; /* the run has failed to load its checkpoint */
    /* A save in the background uses these. */
    share_t share;
    staging_t staging;
} training_state_t;

/* training_state.c. These are local. */
void training_state_init(training_state_t *state);
train_status_t training_state_add(train_context_t *ctx, const train_tensor_t *tensor);
/* Gives the first add that has failed since the last such call. */
train_status_t training_state_take_failure(training_state_t *state);
/* Sizes the staging memory for the share, within --checkpoint-memory. */
train_status_t training_state_reserve(train_context_t *ctx);

/* These are collective, and agree on their outcome. The first makes `share`. */
train_status_t training_state_plan(train_context_t *ctx);
train_status_t training_state_check_replicas(train_context_t *ctx);

/* restore.c. The first is collective, and agrees on its outcome. */
train_status_t training_state_restore(train_context_t *ctx);
bool training_state_find(train_context_t *ctx, const char *name, train_tensor_t *found);
