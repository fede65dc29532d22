/* The service thread: it runs the loop, and saves what it can when the job is dying. */
#include "comm/comm.h"
#include "rank/signals.h"
#include "runtime/context.h"

/* With no trainrun on the outside, a signal that would have ended a program which does not poll
 * still must. Returns the signal once its time has come. */
static int overdue_signal(const train_context_t *ctx, double *deadline)
{
    shared_status_t *shared = ctx->shared;
    int signal_number = atomic_load(&shared->stop_signal);
    if (!signal_number || shared->supervised || atomic_load(&shared->polls)
        || !signal_would_have_killed(signal_number))
        return 0;
    if (isinf(*deadline))
        *deadline = clock_now() + fmax(ctx->settings.grace, 0);
    return clock_now() >= *deadline ? signal_number : 0;
}

static double serve_once(train_context_t *ctx, double *signal_deadline)
{
    shared_status_t *shared = ctx->shared;
    if (context_is(ctx, CONTEXT_STARTING))
        return LOOP_LONGEST_PAUSE_S;
    int crash = atomic_load(&shared->crash_signal), overdue = overdue_signal(ctx, signal_deadline);
    double pause_s = context_is(ctx, CONTEXT_RUNNING) ? loop_run(&ctx->loop, DRIVER_BACKGROUND)
                                                      : LOOP_LONGEST_PAUSE_S;
    pthread_mutex_lock(&ctx->loop.mutex);
    bool is_dying = ctx->loop.is_dying;
    pthread_mutex_unlock(&ctx->loop.mutex);
    if (crash || overdue || atomic_load(&shared->drain_requested) || is_dying)
        context_die(ctx, DRIVER_BACKGROUND, 0, crash);
    stopping_warn_if_unpolled(ctx, false);
    if (overdue)
        signal_die(overdue);
    return pause_s;
}

static void *serve(void *data)
{
    train_context_t *ctx = data;
    double signal_deadline = INFINITY;
    for (;;) {
        unsigned seen = condition_count(&ctx->shared->wake_service);
        if (!worker_sleep(&ctx->service, 0))
            return NULL;
        condition_wait(&ctx->shared->wake_service, seen, serve_once(ctx, &signal_deadline));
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
