/* The service thread: it runs the pump, and saves what it can when the job is dying. */
#include "base/json.h"
#include "comm/comm.h"
#include "rank/signals.h"
#include "runtime/context.h"
#include "runtime/waits.h"
#include "site/open_mpi_parameters.h"
#include "store/record/failure.h"

#include <math.h>

#define IDLE_S 0.1
#define DEFAULT_SAMPLE_INTERVAL_S 1.0
#define SHORTEST_SAMPLE_INTERVAL_S 0.2

void context_drain(train_context_t *ctx, pump_driver_t driver, int exit_status, int signal_number)
{
    int running = CONTEXT_RUNNING;
    if (!atomic_compare_exchange_strong(&ctx->state, &running, CONTEXT_DYING))
        return;
    atomic_store(&ctx->recorder.open, false);
    launched_rank_t launched;
    int rank = launched_rank_read(&launched) ? launched.rank : ctx->layout.rank;
    json_t *failure =
        exit_status || signal_number ? failure_of_process(
            rank, ctx->resources.host, atomic_load(&ctx->shared->step), exit_status, signal_number)
                                     : NULL;
    bool signalled = atomic_load(&ctx->shared->stop_signal);
    pump_drain(&ctx->pump, driver, failure, signalled ? "preempted" : NULL);
    json_decref(failure);
}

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
        *deadline = clock_now() + json_get_number(ctx->settings, "grace", 0);
    return clock_now() >= *deadline ? signal_number : 0;
}

static double serve_once(train_context_t *ctx, double *signal_deadline)
{
    shared_status_t *shared = ctx->shared;
    if (context_is(ctx, CONTEXT_STARTING))
        return IDLE_S;
    int crash = atomic_load(&shared->crash_signal), overdue = overdue_signal(ctx, signal_deadline);
    double pause_s =
        context_is(ctx, CONTEXT_RUNNING) ? pump_run(&ctx->pump, DRIVER_BACKGROUND) : IDLE_S;
    if (crash || overdue || atomic_load(&shared->drain_requested) || pump_is_dying(&ctx->pump))
        context_drain(ctx, DRIVER_BACKGROUND, 0, crash);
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
        if (atomic_load(&ctx->service_ending))
            return NULL;
        condition_wait(&ctx->shared->wake_service, seen, serve_once(ctx, &signal_deadline));
    }
}

train_status_t service_start(train_context_t *ctx)
{
    TRY(thread_start(&ctx->service, "pump", serve, ctx));
    ctx->has_service = true;
    return TRAIN_OK;
}

void service_start_sampling(train_context_t *ctx)
{
    /* A node's readings come from its first rank alone. So do those of GPUs that its ranks share.
     */
    bool leads_node = ctx->layout.local_rank == 0;
    double interval_s = json_get_number(ctx->settings, "sample_every", DEFAULT_SAMPLE_INTERVAL_S);
    sampler_t *sampler = &ctx->pump.sampler;
    sampler->recorder = &ctx->recorder;
    sampler->interval_s = interval_s > 0 ? fmax(interval_s, SHORTEST_SAMPLE_INTERVAL_S) : 0;
    sampler->sources = READ_PROCESS | (leads_node || comm_has_own_gpus() ? READ_GPU : 0)
                       | (leads_node ? READ_MEMORY | READ_CGROUP | READ_CPU | READ_TEMPERATURE : 0);
    sampler_start(sampler);
}

void service_stop(train_context_t *ctx)
{
    if (!ctx->has_service || atomic_exchange(&ctx->service_ending, true))
        return;
    sampler_stop(&ctx->pump.sampler);
    condition_signal(&ctx->shared->wake_service);
    pthread_join(ctx->service, NULL);
}
