/* Creating the one context, and every way in which it ends. */
#include "comm/comm.h"
#include "rank/signals.h"
#include "runtime/context.h"
#include "runtime/waits.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define REMINDER_S 30.0

static train_context_t instance = {.layout = {.size = 1, .local_size = 1, .node_count = 1}};
static train_context_t *_Atomic published;

static pthread_mutex_t lifetime_mutex = PTHREAD_MUTEX_INITIALIZER;
static bool attempted, ended;
/* Of the creation if that failed, and otherwise of the end. Repeated calls give it again. */
static train_status_t outcome;
static char outcome_text[ERROR_TEXT_SIZE];

static void keep_outcome(train_status_t status)
{
    outcome = status;
    snprintf(outcome_text, sizeof outcome_text, "%s", train_last_error());
}

static train_status_t kept_outcome(void)
{
    return outcome == TRAIN_OK ? TRAIN_OK : FAIL(outcome, "%s", outcome_text);
}

typedef struct reminder {
    worker_t worker;
    const char *message;
} reminder_t;

static void *remind(void *data)
{
    reminder_t *reminder = data;
    if (worker_sleep(&reminder->worker, REMINDER_S))
        say("%s", reminder->message);
    return NULL;
}

static void reminder_begin(reminder_t *reminder, const char *message)
{
    *reminder = (reminder_t){.message = message};
    worker_start(&reminder->worker, "remind", remind, reminder);
}

static train_status_t close_trial(train_context_t *ctx)
{
    int running = CONTEXT_RUNNING;
    tracer_stop(tracer_status().owner, true); /* the last step ends here */
    service_stop(ctx);
    stopping_warn_if_unpolled(ctx, true);
    if (!atomic_compare_exchange_strong(&ctx->state, &running, CONTEXT_FINISHED))
        return FAIL(TRAIN_ERR_STATE, "the trial has already been ended by a failure or a signal");
    atomic_store(&ctx->recorder.open, false);
    train_status_t status = pump_finish(&ctx->pump, stopping_final_status(ctx));
    pump_close(&ctx->pump);
    if (ctx->layout.rank == 0) {
        keep_outcome(error_report(status));
        params_warn_of_unread(&ctx->params);
        if (tracer_status().owner == OWNER_PROGRAM)
            say("a profiling session was never stopped or exported; it is discarded");
        if (ctx->saving.open) {
            say("a checkpoint was begun but never committed; it is discarded");
            path_remove(ctx->saving.staging_dir.text);
        }
        if (writer_state(ctx->pump.writer).closed) {
            writer_join(ctx->pump.writer);
            error_report(retention_apply(&ctx->saving.retention, ctx->storage.trial_dir, true));
        }
        status = kept_outcome();
    }
    shared_status_set_phase(ctx->shared, PHASE_FINISHED);
    return status;
}

static void end(train_context_t *ctx)
{
    reminder_t reminder;
    reminder_begin(&reminder,
                   "still waiting, after 30 s, for every other rank to reach train_finalize, "
                   "MPI_Finalize or the end of the program");
    atomic_store(&ctx->shared->call, CALL_FINALIZE);
    if (atomic_load(&published) && !context_is(ctx, CONTEXT_INERT))
        keep_outcome(close_trial(ctx));
    if (!context_is(ctx, CONTEXT_INERT))
        atomic_store(&ctx->state, CONTEXT_FINISHED);
    comm_stop();
    atomic_store(&ctx->shared->call, CALL_NONE);
    worker_stop(&reminder.worker, INFINITY);
}

train_status_t train_finalize(void)
{
    /* A child has neither our threads nor, perhaps, an unlocked mutex. */
    if (context_is(&instance, CONTEXT_FORKED))
        return TRAIN_OK;
    pthread_mutex_lock(&lifetime_mutex);
    if (attempted && !ended) {
        ended = true;
        end(&instance);
    }
    train_status_t status = kept_outcome();
    pthread_mutex_unlock(&lifetime_mutex);
    return status;
}

static void on_mpi_finalize(void)
{
    train_finalize();
}

static void on_process_exit(int status, void *unused)
{
    (void)unused;
    /* The mutex is held if MPI, or another thread, ends the process in the middle of our call. */
    if (getpid() != instance.owner || pthread_mutex_trylock(&lifetime_mutex) != 0)
        return;
    pthread_mutex_unlock(&lifetime_mutex);
    bool may_call_mpi = comm_is_threaded() || comm_is_mpi_thread(false);
    if ((status & 0xff) == 0 && may_call_mpi) {
        train_finalize();
    } else if (atomic_load(&published)) {
        /* The other ranks may be in a collective, so finalizing would hang them all. */
        service_stop(&instance);
        context_drain(&instance, may_call_mpi ? DRIVER_PROGRAM : DRIVER_BACKGROUND, status & 0xff,
                      0);
    }
}

static void in_forked_child(void)
{
    atomic_store(&instance.recorder.open, false);
    atomic_store(&instance.state, CONTEXT_FORKED);
    threads_forget();
}

static train_status_t start_inert(train_context_t *ctx)
{
    TRY(params_init(&ctx->params, NULL));
    atomic_store(&ctx->state, CONTEXT_INERT);
    return TRAIN_OK;
}

static train_status_t start(train_context_t *ctx, const void *parent,
                            const train_options_t *options)
{
    ctx->stopping.began = clock_now();
    reminder_t reminder;
    reminder_begin(&reminder,
                   "still waiting, after 30 s, for the context: every rank must call "
                   "train_get_context or train_init (or, for only some of them, train_init_comm), "
                   "and rank 0 must reach the storage");
    train_status_t status = comm_start(parent, on_mpi_finalize, &ctx->layout);
    bool connected = status != TRAIN_ERR_MPI && status != TRAIN_ERR_ARGUMENT;
    if (ctx->layout.rank != 0)
        say_as("libtrain (rank %d)", ctx->layout.rank);
    if (status == TRAIN_OK)
        status = context_start(ctx, options);
    worker_stop(&reminder.worker, INFINITY);
    if (status == TRAIN_OK)
        return TRAIN_OK;
    keep_outcome(status);
    if (ctx->layout.rank == 0)
        error_report(status);
    /* A rank that exited now could get rank 0 killed before it had spoken. */
    if (connected)
        comm_barrier();
    return kept_outcome();
}

static train_status_t create(const void *parent, bool inert, const train_options_t *options)
{
    train_context_t *ctx = &instance;
    if (!inert)
        TRY(error_report(comm_check_thread()));
    attempted = true;
    ctx->owner = getpid();
    ctx->shared = shared_status_attach();
    shared_status_set_phase(ctx->shared, PHASE_STARTING);
    signals_catch_stops(ctx->shared);
    pthread_atfork(NULL, NULL, in_forked_child);

    train_status_t status = inert ? error_report(start_inert(ctx)) : start(ctx, parent, options);
    keep_outcome(status);
    /* After MPI_Init, so that ours runs before any exit handler of MPI's. */
    on_exit(on_process_exit, NULL);
    if (status == TRAIN_OK) {
        signals_catch_crashes(ctx->shared);
        atomic_store_explicit(&published, ctx, memory_order_release);
    }
    shared_status_set_phase(ctx->shared, status != TRAIN_OK ? PHASE_FAILED_TO_START
                                         : inert            ? PHASE_INERT
                                                            : PHASE_RUNNING);
    return status;
}

train_status_t context_init(const void *parent, bool inert, const train_options_t *options)
{
    if (atomic_load(&published))
        return error_report(FAIL(TRAIN_ERR_STATE, "the context exists already: train_init must "
                                                  "come before train_get_context, and only once"));
    pthread_mutex_lock(&lifetime_mutex);
    bool lost_race = atomic_load(&published);
    train_status_t status = attempted ? kept_outcome() : create(parent, inert, options);
    pthread_mutex_unlock(&lifetime_mutex);
    return lost_race ? context_init(parent, inert, options) : status;
}

train_status_t train_init(const train_options_t *options)
{
    return context_init(NULL, false, options);
}

train_context_t *train_get_context(void)
{
    train_context_t *ctx = atomic_load_explicit(&published, memory_order_acquire);
    if (ctx)
        return ctx;
    pthread_mutex_lock(&lifetime_mutex);
    if (attempted)
        kept_outcome();
    else
        create(NULL, false, NULL);
    pthread_mutex_unlock(&lifetime_mutex);
    return atomic_load(&published);
}
