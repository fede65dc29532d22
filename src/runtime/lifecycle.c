/* The context's life, as one state machine. Every transition is made in this file. */
#include "comm/comm.h"
#include "comm/flight_recorder.h"
#include "profiler/polls.h"
#include "rank/signals.h"
#include "runtime/context.h"
#include "site/launched_rank.h"

#define REMINDER_S 30.0

enum {
    SAME_PHASE = -1
};

static const struct transition {
    context_state_t from, to;
    int phase; /* what the wrapper is then told */
} transitions[] = {
    {CONTEXT_UNSTARTED, CONTEXT_STARTING, PHASE_STARTING},
    {CONTEXT_STARTING, CONTEXT_FAILED_TO_START, PHASE_FAILED_TO_START},
    {CONTEXT_STARTING, CONTEXT_INERT, PHASE_INERT},
    {CONTEXT_STARTING, CONTEXT_RUNNING, PHASE_RUNNING},
    {CONTEXT_RUNNING, CONTEXT_FINISHING, SAME_PHASE},
    {CONTEXT_FINISHING, CONTEXT_FINISHED, PHASE_FINISHED},
    /* To its wrapper, a rank that has died never finishes. */
    {CONTEXT_RUNNING, CONTEXT_DYING, SAME_PHASE},
    {CONTEXT_DYING, CONTEXT_FINISHED, SAME_PHASE},
    {CONTEXT_INERT, CONTEXT_FORKED, SAME_PHASE},
    {CONTEXT_RUNNING, CONTEXT_FORKED, SAME_PHASE},
    {CONTEXT_DYING, CONTEXT_FORKED, SAME_PHASE},
    {CONTEXT_FINISHING, CONTEXT_FORKED, SAME_PHASE},
    {CONTEXT_FINISHED, CONTEXT_FORKED, SAME_PHASE},
};

static train_context_t instance = {.layout = {.size = 1, .local_size = 1, .node_count = 1}};
/* Held through a start or an end, so that other threads wait for its outcome. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
/* Of the start if that failed, and otherwise of the end. Repeated calls give it again. */
static saved_error_t outcome;

/* False if there is no way there from the present state. */
static bool move_to(train_context_t *ctx, context_state_t to)
{
    for (const struct transition *way = transitions; way < transitions + COUNT_OF(transitions);
         way++) {
        int from = (int)way->from;
        if (way->to != to || !context_is(ctx, way->from))
            continue;
        /* Logging calls read this alone, so it is open before any other thread can see the context.
         */
        atomic_store(&ctx->recorder.open, to == CONTEXT_RUNNING);
        if (!atomic_compare_exchange_strong(&ctx->state, &from, (int)to))
            continue;
        if (way->phase != SAME_PHASE)
            shared_status_set_phase(ctx->shared, (rank_phase_t)way->phase);
        return true;
    }
    return false;
}

static bool is_given_out(void)
{
    return atomic_load_explicit(&instance.state, memory_order_acquire) >= CONTEXT_INERT;
}

typedef struct reminder {
    worker_t worker;
    const char *message;
} reminder_t;

static void *remind(void *data)
{
    reminder_t *reminder = data;
    if (worker_sleep(&reminder->worker, REMINDER_S))
        say("still waiting, after 30 s, for %s", reminder->message);
    return NULL;
}

/* NULL if that is no failure. */
static failure_t *own_failure(const train_context_t *ctx, int exit_status, int signal_number)
{
    const shared_status_t *shared = ctx->shared;
    int stop_signal = atomic_load(&shared->stop_signal);
    bool as_asked = (stop_signal || atomic_load(&shared->stop_reason))
                    && exit_status_answers_stop(exit_status, stop_signal);
    path_t message = shared_status_failure(shared);
    if (!*message.text && !signal_number && (!exit_status || as_asked))
        return NULL;
    launched_rank_t launched;
    int rank = launched_rank_read(&launched) ? launched.rank : ctx->layout.rank;
    failure_t *failure =
        failure_create(FAILURE_EXIT, rank, ctx->resources.host, atomic_load(&shared->step));
    if (failure && (exit_status || signal_number))
        failure_set_ending(failure, exit_status, signal_number);
    if (failure && *message.text)
        string_assign(&failure->message, message.text);
    return failure;
}

void context_die_of(train_context_t *ctx, loop_driver_t driver, const failure_t *failure)
{
    int reason = atomic_load(&ctx->shared->stop_reason);
    trial_status_t status = reason                                   ? trial_status_after(reason)
                            : atomic_load(&ctx->shared->stop_signal) ? TRIAL_PREEMPTED
                                                                     : TRIAL_UNKNOWN;
    if (move_to(ctx, CONTEXT_DYING))
        shutdown_drain(ctx, driver, failure, status);
}

void context_die(train_context_t *ctx, loop_driver_t driver, int exit_status, int signal_number)
{
    if (!context_is(ctx, CONTEXT_RUNNING))
        return;
    failure_t *failure = own_failure(ctx, exit_status, signal_number);
    if (failure && failure->message && !ctx->shared->wrapper)
        say("the trial has failed: %s", failure->message);
    context_die_of(ctx, driver, failure);
    failure_destroy(failure);
}

train_status_t context_give_up(train_context_t *ctx, train_status_t status, bool is_permanent)
{
    saved_error_t cause = error_save(status);
    if (!atomic_load(&ctx->given_up_in)) {
        atomic_store(&ctx->shared->is_hopeless, is_permanent);
        shared_status_fail(ctx->shared, cause.text);
        atomic_store(&ctx->given_up_in,
                     MAX(recorder_position(&ctx->recorder).step, ctx->origin.first_step) + 1);
        atomic_store(&ctx->audit.is_due, true);
    }
    return error_restore(&cause);
}

train_status_t context_failure(const train_context_t *ctx)
{
    return atomic_load(&ctx->given_up_in) ? FAIL(TRAIN_ERR_STATE, "the trial has failed: %s",
                                                 shared_status_failure(ctx->shared).text)
                                          : TRAIN_OK;
}

/* Rank 0 says what was left undone, and tidies up. */
static void conclude(train_context_t *ctx)
{
    error_report(outcome.status);
    params_warn_of_unread(&ctx->params, true);
    if (tracer_status().owner == OWNER_PROGRAM)
        say("a profiling session was never stopped or exported; it is discarded");
    if (ctx->saves.is_open) {
        say("a checkpoint was begun but never committed; it is discarded");
        path_discard(ctx->saves.open_dir.text);
    }
    if (writer_state(ctx->stream.writer).closed) {
        writer_join(ctx->stream.writer);
        if (writer_outcome(ctx->stream.writer)
            != TRAIN_ERR_BUSY) /* or it is another job's by now */
            error_report(publisher_finish(&ctx->publisher));
    }
}

/* For a rank that leaves while the others may go on. Below MPI_THREAD_MULTIPLE they may then never
 * vote, unless they are stopping too. */
static void let_save_finish(train_context_t *ctx, bool may_call_mpi, bool is_stopping)
{
    if (comm_is_threaded() || ctx->layout.size == 1 || (is_stopping && may_call_mpi))
        saver_await(ctx, may_call_mpi, settings_grace_s(&ctx->settings));
}

/* A program that has not heard that its last save failed takes its work for safe. */
static bool has_lost_work_unawares(const train_context_t *ctx)
{
    return ctx->layout.rank == 0 && ctx->saves.outcome.status != TRAIN_OK && !ctx->saves.is_told
           && stopping_final_status(ctx) == TRIAL_FINISHED;
}

static void record_lost_work(train_context_t *ctx)
{
    failure_t *failure =
        failure_create(FAILURE_EXIT, 0, ctx->resources.host, atomic_load(&ctx->shared->step));
    if (failure)
        string_assign(&failure->message, ctx->saves.outcome.text);
    pthread_mutex_lock(&ctx->loop.mutex);
    if (!ctx->failure.first)
        SWAP(ctx->failure.first, failure);
    pthread_mutex_unlock(&ctx->loop.mutex);
    failure_destroy(failure);
}

static void close_trial(train_context_t *ctx)
{
    tracer_stop(tracer_status().owner, true); /* the last step ends here */
    if (context_is(ctx, CONTEXT_RUNNING))
        audit_end(ctx);
    if (atomic_load(&ctx->shared->has_failed))
        let_save_finish(ctx, true, false);
    saved_error_t saved =
        error_save(atomic_load(&ctx->shared->has_failed) ? TRAIN_OK : saves_settle(ctx));
    bool are_snapshots_needless = snapshots_wind_up(ctx), has_ended_well = false;
    service_stop(ctx);
    stopping_warn_if_unpolled(ctx, true);
    pthread_mutex_lock(&ctx->loop.mutex);
    failure_part_report_finalizing(&ctx->failure);
    pthread_mutex_unlock(&ctx->loop.mutex);
    if (atomic_load(&ctx->shared->has_failed)) {
        context_die(ctx, DRIVER_PROGRAM, 0, 0);
        outcome = error_save(FAIL(TRAIN_ERR_STATE, "the trial has failed: %s",
                                  shared_status_failure(ctx->shared).text));
    } else if (move_to(ctx, CONTEXT_FINISHING)) {
        if (has_lost_work_unawares(ctx))
            record_lost_work(ctx);
        outcome = error_save(shutdown_finish(ctx, stopping_final_status(ctx)));
        has_ended_well = ctx->stream.links.control.closed && !ctx->loop.is_dying
                         && outcome.status != TRAIN_ERR_BUSY;
        loop_close(&ctx->loop);
        if (ctx->layout.rank == 0)
            conclude(ctx);
        if (outcome.status == TRAIN_OK)
            outcome = saved;
    } else {
        outcome = error_save(
            FAIL(TRAIN_ERR_STATE, "the trial has already been ended by a failure or a signal"));
    }
    saver_stop(ctx);
    snapshots_close(ctx, has_ended_well, are_snapshots_needless);
    trash_stop(&ctx->publisher.store.trash);
    move_to(ctx, CONTEXT_FINISHED);
}

static void end(train_context_t *ctx)
{
    reminder_t reminder = {
        .message =
            "every other rank to reach train_finalize, MPI_Finalize or the end of the program"};
    worker_start(&reminder.worker, "remind", remind, &reminder);
    atomic_store(&ctx->shared->call, CALL_FINALIZE);
    if (context_is(ctx, CONTEXT_RUNNING) || context_is(ctx, CONTEXT_DYING))
        close_trial(ctx);
    /* MPI_Finalize would wait for the other ranks. */
    if (!atomic_load(&ctx->shared->has_failed) || ctx->layout.size == 1)
        comm_stop();
    /* For trainrun. Any sooner, this rank would leave without the others. */
    if (atomic_load(&ctx->guard.has_tripped))
        shared_status_fail(ctx->shared, ctx->guard.message);
    else if (has_lost_work_unawares(ctx))
        shared_status_fail(ctx->shared, ctx->saves.outcome.text);
    atomic_store(&ctx->shared->call, CALL_NONE);
    worker_stop(&reminder.worker, INFINITY);
}

/* It takes no lock, allocates nothing and calls no MPI, since the signal may have interrupted any
 * of those. False outside a handler. */
static bool end_if_in_handler(int exit_status)
{
    if (!signals_in_handler())
        return false;
    if (context_is(&instance, CONTEXT_RUNNING) || context_is(&instance, CONTEXT_DYING))
        signals_end_from_handler(exit_status);
    return true;
}

train_status_t context_finalize(void)
{
    /* A child has neither our threads nor, perhaps, an unlocked mutex. */
    if (context_is(&instance, CONTEXT_UNSTARTED) || getpid() != instance.owner
        || end_if_in_handler(0))
        return TRAIN_OK;
    pthread_mutex_lock(&mutex);
    if (!context_is(&instance, CONTEXT_FINISHED))
        end(&instance);
    train_status_t status = error_restore(&outcome);
    pthread_mutex_unlock(&mutex);
    return status;
}

static void on_mpi_finalize(void)
{
    context_finalize();
}

static void exit_after_finalize(int exit_status)
{
    failure_t *failure = instance.shared->wrapper || !instance.facts.trial
                             ? NULL
                             : own_failure(&instance, exit_status, 0);
    if (failure)
        shutdown_record_late_failure(&instance, failure);
    failure_destroy(failure);
}

/* With no wrapper, the exit status is all that a script has to go by. The C library goes on with
 * the other exit handlers, and takes the later status. */
static void exit_if_trial_has_failed(const train_context_t *ctx)
{
    if (ctx->shared->wrapper)
        return;
    if (atomic_load(&ctx->guard.has_tripped))
        exit(EXIT_NOT_FINITE);
    if (atomic_load(&ctx->given_up_in) || has_lost_work_unawares(ctx))
        exit(EXIT_FAILURE);
}

static void on_process_exit(int status, void *unused)
{
    (void)unused;
    if (getpid() != instance.owner || end_if_in_handler(status & 0xff))
        return;
    /* The mutex is held if MPI, or another thread, ends the process in the middle of our call. */
    if (pthread_mutex_trylock(&mutex) != 0)
        return;
    pthread_mutex_unlock(&mutex);
    bool may_call_mpi = comm_is_threaded() || comm_is_mpi_thread(false);
    if (context_is(&instance, CONTEXT_FINISHED)) {
        exit_after_finalize(status & 0xff);
    } else if ((status & 0xff) == 0 && may_call_mpi) {
        context_finalize();
    } else {
        /* The other ranks may be in a collective, so finalizing would hang them all. */
        let_save_finish(
            &instance, may_call_mpi,
            exit_status_answers_stop(status & 0xff, atomic_load(&instance.shared->stop_signal)));
        service_stop(&instance);
        context_die(&instance, may_call_mpi ? DRIVER_PROGRAM : DRIVER_BACKGROUND, status & 0xff, 0);
    }
    if ((status & 0xff) == 0)
        exit_if_trial_has_failed(&instance);
}

static void in_forked_child(void)
{
    move_to(&instance, CONTEXT_FORKED);
    threads_forget();
    /* A thread that the child lacks may have held it. */
    instance.resume.mutex = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
}

static void start(train_context_t *ctx, const void *parent, const train_options_t *options)
{
    ctx->stopping.began = clock_now();
    reminder_t reminder = {
        .message = "the context: every rank must call train_get_context or train_init (or, for "
                   "only some of them, train_init_comm), and rank 0 must reach the storage"};
    worker_start(&reminder.worker, "remind", remind, &reminder);
    train_status_t status = comm_start(parent, on_mpi_finalize, &ctx->layout);
    bool connected = status != TRAIN_ERR_MPI && status != TRAIN_ERR_ARGUMENT;
    if (ctx->layout.rank != 0)
        say_as("libtrain (rank %d)", ctx->layout.rank);
    outcome = error_save(status == TRAIN_OK ? context_start(ctx, options) : status);
    worker_stop(&reminder.worker, INFINITY);
    if (ctx->layout.rank == 0)
        error_report(outcome.status);
    /* A rank that exited now could get rank 0 killed before it had spoken. */
    if (outcome.status != TRAIN_OK && connected)
        comm_combine_bits(&(unsigned){0});
}

static train_status_t create(train_context_t *ctx, const void *parent, bool inert,
                             const train_options_t *options)
{
    if (!inert)
        TRY(error_report(comm_check_thread()));
    ctx->owner = getpid();
    ctx->shared = shared_status_attach();
    secrets_note_variables();
    file_count_calls_in(&ctx->shared->file_calls);
    move_to(ctx, CONTEXT_STARTING);
    bool had_handlers = !variable_forbids_handlers();
    signals_allow_handlers(ctx->shared, had_handlers);
    signals_catch_stops();
    pthread_atfork(NULL, NULL, in_forked_child);
    if (inert)
        outcome = error_save(error_report(params_init(&ctx->params, &ctx->settings)));
    else
        start(ctx, parent, options);

    /* After MPI_Init, so that ours runs before any exit handler of MPI's. */
    on_exit(on_process_exit, NULL);
    if (outcome.status == TRAIN_OK && !inert) {
        signals_allow_handlers(ctx->shared, !ctx->settings.no_signal_handlers);
        if (!had_handlers)
            signals_catch_stops();
        comm_count_program_collectives(&ctx->shared->mpi_collectives);
        polls_attach_to_mpi(&ctx->shared->step);
        if (ctx->shared->wrapper)
            flight_recorder_start(ctx->shared);
    }
    if (outcome.status == TRAIN_OK)
        signals_catch_crashes();
    move_to(ctx, outcome.status != TRAIN_OK ? CONTEXT_FAILED_TO_START
                 : inert                    ? CONTEXT_INERT
                                            : CONTEXT_RUNNING);
    condition_signal(&ctx->shared->wake_service);
    return error_restore(&outcome);
}

/* Sets *existed if another call has made the context. */
static train_status_t create_once(const void *parent, bool inert, const train_options_t *options,
                                  bool *existed)
{
    if ((*existed = is_given_out()))
        return TRAIN_OK;
    pthread_mutex_lock(&mutex);
    *existed = is_given_out();
    train_status_t status = context_is(&instance, CONTEXT_UNSTARTED)
                                ? create(&instance, parent, inert, options)
                                : error_restore(&outcome);
    pthread_mutex_unlock(&mutex);
    return status;
}

train_status_t context_init(const void *parent, bool inert, const train_options_t *options)
{
    bool existed;
    train_status_t status = create_once(parent, inert, options, &existed);
    if (existed)
        return error_report(FAIL(TRAIN_ERR_STATE, "the context exists already: train_init must "
                                                  "come before train_get_context, and only once"));
    return status;
}

train_context_t *context_get(void)
{
    bool existed;
    return create_once(NULL, false, NULL, &existed) == TRAIN_OK || existed ? &instance : NULL;
}
