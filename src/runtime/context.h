/* The singleton, as the files of context/ see it. */
#pragma once

#include "runtime/loop/loop.h"
#include "store/checkpoint/retention.h"

typedef enum context_state {
    CONTEXT_STARTING,
    CONTEXT_RUNNING,
    CONTEXT_INERT,  /* made from MPI_COMM_NULL */
    CONTEXT_DYING,  /* its metrics have been drained; MPI may still work */
    CONTEXT_FORKED, /* this process is a child of the rank */
    CONTEXT_FINISHED,
} context_state_t;

typedef struct stopping {
    double began;
    double deadline; /* when a time limit is near; infinite for none */
    double checkpoint_every_s, last_checkpoint;
    double last_poll, longest_gap_s;
    int64_t checkpoint_poll_step; /* if the latest poll said not to save; else -1 */
    atomic_bool warned_of_no_polls;
    int64_t next_decision; /* the count of reports at which a sweep may next stop the trial */
    atomic_int reason;
    pending_requests_t pending; /* on rank 0 */
} stopping_t;

typedef struct saving {
    bool open;
    int64_t next_step;
    path_t staging_dir;
    retention_t retention;
} saving_t;

struct train_context {
    recorder_t recorder;
    shared_status_t *shared;
    atomic_int state;
    pump_t pump; /* near the above, as each step reads its first field */
    layout_t layout;
    pid_t owner;

    /* These do not change once the context exists, and are never freed. */
    json_t *from_root; /* what rank 0 told every rank: settings, the trial's names, the hosts */
    json_t *own_resources;
    const json_t *settings;
    const char *metadata;
    train_resources_t resources;
    train_storage_t storage;
    int64_t first_step;
    int checkpoint_world_size;
    names_t *names;

    params_t params;
    condition_t writer_changed;
    pthread_t service;
    bool has_service;
    atomic_bool service_ending;
    _Atomic int64_t total_steps;
    stopping_t stopping;
    saving_t saving;
    job_facts_t job;   /* on rank 0 */
    referee_t referee; /* every rank has its rule; only rank 0's writer judges */
};

/* lifetime.c. `parent` is as for comm_start; `inert` overrides it. */
train_status_t context_init(const void *parent, bool inert, const train_options_t *options);

/* startup.c. Collective, and agrees on its outcome. */
train_status_t context_start(train_context_t *ctx, const train_options_t *options);

/* resume.c. Collective: picks and verifies the checkpoint to start from. `trial` is rank 0's; it
 * gets the manifest if the checkpoint is the trial's own. */
train_status_t context_find_checkpoint(train_context_t *ctx, trial_t *trial, json_t **manifest);

/* requests.c. The first is for rank 0; the second, for every rank, follows it. */
train_status_t requests_start_server(train_context_t *ctx, trial_t *trial, json_t *ranks);
void requests_prepare(train_context_t *ctx);

/* service.c */
train_status_t service_start(train_context_t *ctx);
void service_start_sampling(train_context_t *ctx);
void service_stop(train_context_t *ctx);
/* Saves what it can for a process that is about to end. Only the first call does anything. */
void context_drain(train_context_t *ctx, pump_driver_t driver, int exit_status, int signal_number);

/* stopping.c */
void stopping_init(train_context_t *ctx);
void stopping_warn_if_unpolled(train_context_t *ctx, bool at_end);
const char *stopping_final_status(const train_context_t *ctx);

/* calls.c. The way into a call that may wait for other ranks, and the way out. */
train_status_t call_refusal(const train_context_t *ctx, const char *call);
train_status_t collective_begin(train_context_t *ctx, waiting_call_t call);
train_status_t collective_end(train_context_t *ctx, train_status_t status);
/* For an outcome that every rank shares: only rank 0 prints it. */
train_status_t collective_end_agreed(train_context_t *ctx, train_status_t status);

static inline bool context_is(const train_context_t *ctx, context_state_t state)
{
    return ctx && atomic_load(&ctx->state) == (int)state;
}

static inline bool context_is_recording(train_context_t *ctx)
{
    return ctx && recorder_is_open(&ctx->recorder);
}
