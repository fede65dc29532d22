/* Waiting for logged values to reach the disk. */
#include "comm/comm.h"
#include "runtime/context.h"

#define FIRST_POLL_S 0.00005

void waiter_pause(waiter_t *waiter)
{
    waiter->pause_s =
        waiter->pause_s > 0 ? MIN(waiter->pause_s * 1.25, WAITER_LONGEST_PAUSE_S) : FIRST_POLL_S;
    clock_sleep(waiter->pause_s);
}

void waiter_run_round(const waiter_t *waiter)
{
    loop_run(waiter->loop, waiter->is_in_background ? DRIVER_BACKGROUND : DRIVER_PROGRAM);
}

void waiter_run_loop(void *waiter)
{
    waiter_run_round(waiter);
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
        condition_wait(&ctx->writer_changed, seen, WAITER_LONGEST_PAUSE_S);
    }
}

unsigned flush_ask_for_sync(train_context_t *ctx)
{
    recorder_flush(&ctx->recorder);
    sigset_t mask = loop_lock(&ctx->loop);
    ctx->metrics.collector.syncs_due++;
    unsigned sync = ++ctx->syncs;
    /* Now, so that the sync comes before the rows of later steps. */
    loop_run_locked(&ctx->loop, DRIVER_PROGRAM);
    loop_unlock(&ctx->loop, &mask);
    return sync;
}

train_status_t flush_await_sync(train_context_t *ctx, unsigned sync, waiter_t *waiter,
                                json_t **state)
{
    writer_t *writer = ctx->stream.writer;
    for (stall_watch_t watch = {0};; waiter_run_loop(waiter)) {
        writer_state_t now = writer_state(writer);
        if (now.syncs >= sync)
            return writer_sync_outcome(writer, state);
        if (now.failing && writer_outcome(writer) != TRAIN_OK)
            return writer_outcome(writer);
        if (now.closed || !context_is(ctx, CONTEXT_RUNNING))
            return FAIL(TRAIN_ERR_STATE, "the job is ending");
        /* With nothing to write, it is waiting for a rank whose step is long. */
        if (now.written == now.submitted)
            watch = (stall_watch_t){0};
        if (stall_watch_expired(&watch, now.turns, WRITER_HUNG_S))
            return writer_has_hung();
    }
}

train_status_t flush_until_durable(train_context_t *ctx)
{
    unsigned sync = flush_ask_for_sync(ctx);
    json_auto_t *unused = NULL;
    if (ctx->stream.writer)
        flush_await_sync(ctx, sync, &(waiter_t){.loop = &ctx->loop}, &unused);
    return comm_barrier_while(waiter_run_loop, &(waiter_t){.loop = &ctx->loop});
}
