/* The process's one context, as runtime/ and api/ see it. */
#pragma once

#include "runtime/checkpoint/audit.h"
#include "runtime/checkpoint/resume.h"
#include "runtime/checkpoint/saves.h"
#include "runtime/checkpoint/training_state.h"
#include "runtime/loop/parts.h"
#include "runtime/snapshots/snapshots.h"

#include "store/policy/save_schedule.h"
#include "tune/pruner.h"

/* lifecycle.c has the transitions. From INERT on, the program has been given the context. */
typedef enum context_state {
    CONTEXT_UNSTARTED,
    CONTEXT_STARTING,
    CONTEXT_FAILED_TO_START,
    CONTEXT_INERT, /* made from MPI_COMM_NULL */
    CONTEXT_RUNNING,
    CONTEXT_DYING,  /* its metrics have been drained; MPI may still work */
    CONTEXT_FORKED, /* this process is a child of the rank */
    CONTEXT_FINISHING,
    CONTEXT_FINISHED,
} context_state_t;

/* What rank 0 tells every rank at the start. */
typedef struct start_facts {
    json_t *source;
    json_t *launch; /* the settings and the launch spec */
    trial_address_t *trial;
    strings_t hosts;
    char *attempt_id, *metadata, *experiment_dir, *root;
    char *snapshots_in; /* as the record had it */
    skips_t skips;
} start_facts_t;

typedef struct stopping {
    double began;
    /* On rank 0: the time limit, infinite for none; and the least that is set aside before it. */
    double limit, least_margin_s;
    save_schedule_t schedule;
    double last_checkpoint;
    trial_point_t last_point; /* of that; only on rank 0 */
    experience_t earlier;     /* of the attempts before, for an automatic interval */
    double last_poll, longest_gap_s;
    int64_t checkpoint_poll_step; /* if the latest poll said not to save; else -1 */
    atomic_bool warned_of_no_polls, has_called_should_stop;
    /* The save for a stop. */
    bool is_save_asked; /* train_should_checkpoint has been true for it, and that still stands */
    int saves_asked;
    int64_t save_asked_step;
    _Atomic int64_t retry_step; /* in which it failed, if it is to be asked for again; else -1 */
    bool has_said_stop, warned_of_no_stop_polls;
    int64_t next_decision; /* the count of reports at which a sweep may next stop the trial */
    atomic_int reason;
    pending_requests_t pending; /* on rank 0 */
} stopping_t;

struct train_context {
    recorder_t recorder;
    shared_status_t *shared;
    atomic_int state;
    loop_t loop; /* near the above, as each step reads its first field */
    layout_t layout;
    team_t team;
    pid_t owner;
    _Atomic int64_t given_up_in;  /* 1 + the step in which the library failed the attempt; or 0 */
    atomic_bool *open_collective; /* the flight recorder's flag for the library's call, or NULL */

    /* These do not change once the context exists, and are never freed. */
    start_facts_t facts;
    settings_t settings;
    launch_spec_t launch;
    json_t *own_resources;
    train_resources_t resources;
    names_t *names;

    /* Nor do these, once the run is settled: see resume.h. */
    train_storage_t storage;
    origin_t origin;
    resume_t resume;

    requests_part_t requests;
    metrics_part_t metrics;
    params_part_t params_part;
    readings_part_t readings;
    failure_part_t failure;
    vote_part_t vote;
    stream_part_t stream;

    worker_t service;
    params_t params;
    _Atomic int64_t total_steps;
    stopping_t stopping;
    pruner_run_t pruning; /* every rank has the rule; only rank 0's writer applies it */
    training_state_t training;
    audit_t audit;
    saves_t saves;
    snapshots_t snapshots;
    publisher_t publisher; /* the other ranks only make room with theirs */
    stopwatch_t stopwatch; /* only rank 0's counts */

    /* On rank 0. */
    guard_t guard;
    loss_watch_t losses;
    const char *_Atomic trial_loss; /* see trial_files_setup_t */
    condition_t writer_changed;
    unsigned syncs; /* asked for so far */
};

static inline bool context_is(const train_context_t *ctx, context_state_t state)
{
    return ctx && atomic_load(&ctx->state) == (int)state;
}

static inline bool context_is_recording(train_context_t *ctx)
{
    return ctx && recorder_is_open(&ctx->recorder);
}

static inline trial_start_t context_trial_start(const train_context_t *ctx)
{
    bool is_own = ctx->origin.is_own && ctx->origin.path;
    return (trial_start_t){ctx->origin.first_step,
                           ctx->origin.is_snapshot ? NULL : ctx->origin.path,
                           is_own ? &ctx->origin.preview.manifest : NULL};
}

/* lifecycle.c. Each is the inside of a public call. `parent` is as for comm_start. */
train_status_t context_init(const void *parent, bool inert, const train_options_t *options);
train_context_t *context_get(void);
train_status_t context_finalize(void);
/* Saves what it can for a process that is about to end. Only the first call does anything. */
void context_die(train_context_t *ctx, loop_driver_t driver, int exit_status, int signal_number);
/* The same, where another rank is to blame. */
void context_die_of(train_context_t *ctx, loop_driver_t driver, const failure_t *failure);

/* Fails the attempt, with the latest error, which is `status`. A program that goes on to a later
 * step all the same is ended. If it `is_permanent`, a restart would fail in the same way. */
train_status_t context_give_up(train_context_t *ctx, train_status_t status, bool is_permanent);
/* That failure again, if there has been one. */
train_status_t context_failure(const train_context_t *ctx);

/* startup.c. Collective, and agrees on its outcome. */
train_status_t context_start(train_context_t *ctx, const train_options_t *options);

/* requests.c. The first is for rank 0; the second, for every rank, follows it. */
train_status_t requests_start_server(train_context_t *ctx, trial_t *trial, json_t *ranks);
void requests_prepare(train_context_t *ctx);
/* Collective: until rank 0's request, which may be NULL, is done. Only rank 0 learns how it went.
 */
train_status_t requests_await(train_context_t *ctx, request_t *request);

/* service.c */
train_status_t service_start(train_context_t *ctx);
void service_start_sampling(train_context_t *ctx);
void service_stop(train_context_t *ctx);

/* stopping.c. The polls are collective. */
void stopping_init(train_context_t *ctx);
bool stopping_poll_for_stop(train_context_t *ctx);
bool stopping_poll_for_checkpoint(train_context_t *ctx);
typedef enum save_due {
    DUE_NOTHING,
    DUE_INTERIM,
    DUE_CHECKPOINT,
} save_due_t;
/* Both in one, for a save that the library then makes itself. It combines the ranks' *snapshot_bits
 * on the way. */
save_due_t stopping_poll_for_state_save(train_context_t *ctx, int64_t next_step,
                                        unsigned *snapshot_bits);
/* After such a save: was it for a stop, and is it worth another try? */
bool stopping_take_retry(train_context_t *ctx);
/* A program that has been told of a reason is taken to have ended for it. */
train_stop_reason_t stopping_tell_reason(const train_context_t *ctx);
void stopping_note_save(train_context_t *ctx, int64_t next_step);
void stopping_note_failed_save(train_context_t *ctx);
/* Has the program called train_should_stop, or been told of a reason? */
bool stopping_is_heeded(const train_context_t *ctx);
/* Is the job about to be killed? It takes the context. */
bool stopping_is_in_grace_period(void *ctx);
/* What the trial is, if the program ends now without a failure. */
trial_status_t stopping_final_status(const train_context_t *ctx);
void stopping_warn_if_unpolled(train_context_t *ctx, bool at_end);

/* flush.c. No wait outlasts a writer that is stuck. */

/* For a rank alone: until what was flushed is in the file. */
train_status_t flush_until_written(train_context_t *ctx);
/* Collective: until all that any rank has logged is on disk, or cannot be put there. */
train_status_t flush_until_durable(train_context_t *ctx);
train_status_t writer_has_hung(void);

#define WAITER_LONGEST_PAUSE_S 0.005

/* Runs the loop, with pauses that grow, while this thread waits for something. */
typedef struct waiter {
    loop_t *loop;
    double pause_s; /* start it at 0 */
    bool is_in_background;
} waiter_t;

void waiter_run_round(const waiter_t *waiter);
void waiter_pause(waiter_t *waiter);
void waiter_run_loop(void *waiter); /* both */

/* The same in two halves. Every rank asks, with no wait. Rank 0 then awaits the sync of that
 * number, and gets the rows' state for a manifest. */
unsigned flush_ask_for_sync(train_context_t *ctx);
train_status_t flush_await_sync(train_context_t *ctx, unsigned sync, waiter_t *waiter,
                                json_t **state);

/* shutdown.c */

/* Collective: ends the stream and closes the trial with `status`, of which only rank 0's counts. */
train_status_t shutdown_finish(train_context_t *ctx, trial_status_t status);
/* For a job that is dying: saves what can be saved within a moment. `failure` is this rank's own,
 * or NULL. `status_if_all_end` is the trial's if no rank has failed and every one ends too. */
void shutdown_drain(train_context_t *ctx, loop_driver_t driver, const failure_t *failure,
                    trial_status_t status_if_all_end);
/* For a program that fails after its trial was closed, with no wrapper to see it. */
void shutdown_record_late_failure(const train_context_t *ctx, const failure_t *failure);
