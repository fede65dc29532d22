/* Waiting for logged values to reach the disk. */
#include "comm/comm.h"
#include "runtime/context.h"

#define FIRST_POLL_S 0.00005
#define LONGEST_POLL_S 0.005

void waiter_pause(waiter_t *waiter)
{
    waiter->pause_s =
        waiter->pause_s > 0 ? MIN(waiter->pause_s * 1.25, LONGEST_POLL_S) : FIRST_POLL_S;
    clock_sleep(waiter->pause_s);
}

void waiter_run_loop(void *waiter)
{
    loop_run(((waiter_t *)waiter)->loop, DRIVER_PROGRAM);
    waiter_pause(waiter);
}

train_status_t writer_has_hung(void)
{
    return FAIL(TRAIN_ERR_IO, "the metric writer has been stuck in the file system for %.0f s",
                WRITER_HUNG_S);
}

/* Returns true once nothing from before `flushed` is left on this side of the writer. */
static bool push_through(train_context_t *ctx, position_t flushed)
{
    loop_t *loop = &ctx->loop;
    sigset_t mask = loop_lock(loop);
    loop_run_locked(loop, DRIVER_BACKGROUND);
    bool through = !loop->parts
                   || (!position_before(ctx->metrics.collector.position, flushed)
                       && !loop->own->segments && !loop->out.size);
    loop_unlock(loop, &mask);
    return through;
}

train_status_t flush_until_written(train_context_t *ctx)
{
    static _Atomic uint64_t stalled_at; /* the writer's turns + 1 when a wait last timed out */
    position_t flushed = recorder_position(&ctx->recorder);
    stall_watch_t watch = {0};
    uint64_t target = UINT64_MAX;
    for (;;) {
        unsigned seen = condition_count(&ctx->writer_changed);
        bool through = target != UINT64_MAX || push_through(ctx, flushed);
        writer_state_t state = writer_state(ctx->stream.writer);
        target = through ? MIN(target, state.submitted) : target;
        if (state.written >= target || state.closed)
            return TRAIN_OK;
        if (state.failing)
            return writer_outcome(ctx->stream.writer);
        if (atomic_load(&stalled_at) == state.turns + 1
            || stall_watch_expired(&watch, state.turns, WRITER_STALL_S)) {
            atomic_store(&stalled_at, state.turns + 1);
            return FAIL(TRAIN_ERR_IO, "the metric writer has made no progress for 1 s");
        }
        condition_wait(&ctx->writer_changed, seen, LONGEST_POLL_S);
    }
}

static train_status_t await_writer_sync(train_context_t *ctx, unsigned syncs, json_t **state)
{
    writer_t *writer = ctx->stream.writer;
    stall_watch_t watch = {0};
    for (waiter_t waiter = {&ctx->loop, 0};;) {
        waiter_run_loop(&waiter);
        writer_state_t now = writer_state(writer);
        if (now.syncs >= syncs)
            return writer_sync_outcome(writer, state);
        if (now.failing && writer_outcome(writer) != TRAIN_OK)
            return writer_outcome(writer);
        if (now.closed)
            return FAIL(TRAIN_ERR_STATE, "the job is ending");
        if (stall_watch_expired(&watch, now.turns, WRITER_HUNG_S))
            return writer_has_hung();
    }
}

train_status_t flush_until_durable(train_context_t *ctx, json_t **state)
{
    recorder_flush(&ctx->recorder);
    sigset_t mask = loop_lock(&ctx->loop);
    ctx->metrics.collector.syncs_due++;
    unsigned syncs = ++ctx->syncs;
    loop_unlock(&ctx->loop, &mask);

    train_status_t status = ctx->stream.writer ? await_writer_sync(ctx, syncs, state) : TRAIN_OK;
    TRY(comm_barrier_while(waiter_run_loop, &(waiter_t){&ctx->loop, 0}));
    return status;
}
