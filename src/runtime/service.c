/* The service thread: it runs the loop, and saves what it can when the job is dying. */
#include "comm/comm.h"
#include "rank/signals.h"
#include "runtime/context.h"

typedef struct service {
    double signalled;                /* when a stop signal was first seen */
    double saving_s;                 /* since then */
    collective_counts_t collectives; /* as last seen */
    double deserted_s, last_look;
    double doomed; /* when the attempt was first seen to have to end */
} service_t;

/* With no trainrun on the outside, a signal that would have ended a program which never asks
 * whether to stop still must. Returns the signal once its time has come. */
static int overdue_signal(const train_context_t *ctx, service_t *service)
{
    shared_status_t *shared = ctx->shared;
    int signal_number = atomic_load(&shared->stop_signal);
    if (!signal_number || shared->supervised || stopping_is_heeded(ctx)
        || !signal_would_have_killed(signal_number))
        return 0;
    double now = clock_now();
    if (isfinite(service->signalled) && atomic_load(&shared->is_saving))
        service->saving_s += now - service->last_look;
    service->signalled = fmin(service->signalled, now);
    bool has_cause = atomic_load(&shared->polls) || atomic_load(&shared->is_saving)
                     || !isnan(ctx->settings.grace);
    double grace_s = has_cause ? settings_grace_with_saves_s(&ctx->settings, service->saving_s) : 0;
    return now >= service->signalled + grace_s ? signal_number : 0;
}

static bool is_deserted(const train_context_t *ctx, service_t *service,
                        const finalizer_t *finalizer)
{
    collective_counts_t counts = shared_status_collectives(ctx->shared);
    double now = clock_now(), gap_s = MIN(now - service->last_look, LONGEST_COUNTED_GAP_S);
    bool still_waits = finalizer->is_known && collective_counts_equal(counts, service->collectives)
                       && collective_is_deserted(counts, finalizer->collectives);
    service->deserted_s = still_waits ? service->deserted_s + gap_s : 0;
    service->collectives = counts;
    service->last_look = now;
    return service->deserted_s >= DESERTED_COLLECTIVE_S;
}

/* The program's thread will never return from its call, and mpirun ends a job only when a rank
 * goes. */
static void leave_deserted_job(train_context_t *ctx, const finalizer_t *finalizer)
{
    path_t message = failure_describe_desertion(ctx->layout.rank,
                                                waiting_call_name(atomic_load(&ctx->shared->call)));
    say("ending the job, because of rank %d on %s: %s", finalizer->rank, finalizer->host.text,
        message.text);
    failure_t *failure =
        failure_create(FAILURE_EXIT, finalizer->rank, finalizer->host.text, finalizer->step);
    if (failure)
        string_assign(&failure->message, message.text);
    context_die_of(ctx, DRIVER_BACKGROUND, failure);
    /* Rank 0 may be only about to find the same, and MPICH kills it the moment that this rank goes.
     */
    if (ctx->layout.rank != 0)
        clock_sleep(DRAIN_WRITE_S);
    _exit(EXIT_FAILURE);
}

/* For the guard, for a trial that is no longer this job's, or for a program that trains on after
 * the library has failed its attempt. A save from before that may still be on its way, and is the
 * best to resume from. */
static bool must_end(train_context_t *ctx, service_t *service)
{
    int64_t given_up_in = atomic_load(&ctx->given_up_in);
    bool trains_on = given_up_in && recorder_position(&ctx->recorder).step >= given_up_in;
    if ((!atomic_load(&ctx->guard.has_tripped) && !atomic_load(&ctx->trial_loss) && !trains_on)
        || !context_is(ctx, CONTEXT_RUNNING))
        return false;
    service->doomed = fmin(service->doomed, clock_now());
    bool is_saving = saves_are_busy(&ctx->saves)
                     || (atomic_load(&ctx->trial_loss) && atomic_load(&ctx->shared->is_saving));
    return !is_saving || clock_now() >= service->doomed + settings_grace_s(&ctx->settings);
}

static void leave_failed_job(train_context_t *ctx)
{
    bool has_diverged = atomic_load(&ctx->guard.has_tripped);
    const char *loss = atomic_load(&ctx->trial_loss);
    if (loss) {
        path_t message =
            path_format("%s %s, so this job cannot go on", ctx->storage.trial_dir, loss);
        if (!ctx->shared->wrapper)
            say("%s", message.text);
        shared_status_fail(ctx->shared, message.text);
    } else if (has_diverged) {
        if (!ctx->shared->wrapper)
            say("the trial has failed: %s", ctx->guard.message);
        shared_status_fail(ctx->shared, ctx->guard.message);
        context_die_of(ctx, DRIVER_BACKGROUND, guard_failure(&ctx->guard));
    } else {
        context_die(ctx, DRIVER_BACKGROUND, EXIT_FAILURE, 0);
    }
    if (ftrylockfile(stdout) == 0)
        fflush(stdout);
    _exit(has_diverged ? EXIT_NOT_FINITE : EXIT_FAILURE);
}

static double serve_once(train_context_t *ctx, service_t *service)
{
    shared_status_t *shared = ctx->shared;
    if (context_is(ctx, CONTEXT_STARTING))
        return LOOP_LONGEST_PAUSE_S;
    int crash = atomic_load(&shared->crash_signal);
    int overdue = overdue_signal(ctx, service);
    int exit_status = signals_exit_status_from_handler();
    double pause_s = context_is(ctx, CONTEXT_RUNNING) ? loop_run(&ctx->loop, DRIVER_BACKGROUND)
                                                      : LOOP_LONGEST_PAUSE_S;
    pthread_mutex_lock(&ctx->loop.mutex);
    bool is_dying = ctx->loop.is_dying;
    finalizer_t finalizer = ctx->loop.finalizer;
    pthread_mutex_unlock(&ctx->loop.mutex);
    if (crash || overdue || exit_status >= 0 || atomic_load(&shared->drain_requested) || is_dying)
        context_die(ctx, DRIVER_BACKGROUND, MAX(exit_status, 0), crash);
    stopping_warn_if_unpolled(ctx, false);
    training_state_warm_if_due(ctx);
    if (overdue)
        signal_die(overdue);
    if (must_end(ctx, service))
        leave_failed_job(ctx);
    if (is_deserted(ctx, service, &finalizer))
        leave_deserted_job(ctx, &finalizer);
    return pause_s;
}

static void *serve(void *data)
{
    train_context_t *ctx = data;
    service_t service = {.signalled = INFINITY, .doomed = INFINITY};
    for (;;) {
        unsigned seen = condition_count(&ctx->shared->wake_service);
        if (!worker_sleep(&ctx->service, 0))
            return NULL;
        condition_wait(&ctx->shared->wake_service, seen, serve_once(ctx, &service));
    }
}

train_status_t service_start(train_context_t *ctx)
{
    return worker_start(&ctx->service, "loop", serve, ctx);
}

void service_start_sampling(train_context_t *ctx)
{
    /* A node's readings come from its first rank alone. So do those of GPUs that its ranks share.
     */
    bool leads_node = ctx->layout.local_rank == 0;
    double interval_s = ctx->settings.sample_every;
    sampler_t *sampler = &ctx->readings.sampler;
    sampler->recorder = &ctx->recorder;
    sampler->interval_s = interval_s > 0 ? fmax(interval_s, READINGS_REFRESH_S) : 0;
    sampler->sources = READ_PROCESS | (leads_node || comm_has_own_gpus() ? READ_GPU : 0)
                       | (leads_node ? READ_MEMORY | READ_CGROUP | READ_CPU | READ_TEMPERATURE : 0);
    sampler_start(sampler);
}

void service_stop(train_context_t *ctx)
{
    sampler_stop(&ctx->readings.sampler);
    condition_signal(&ctx->service.stop);
    condition_signal(&ctx->shared->wake_service);
    worker_stop(&ctx->service, INFINITY);
}
