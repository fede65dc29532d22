#include "api/call.h"

#include "comm/flight_recorder.h"
#include "runtime/context.h"

train_status_t call_refusal(const train_context_t *ctx, const char *call)
{
    if (!ctx)
        return error_report(FAIL(TRAIN_ERR_ARGUMENT, "%s: the context is NULL", call));
    /* The one records nothing by design; the other has a real failure to report instead. */
    if (context_is(ctx, CONTEXT_INERT) || context_is(ctx, CONTEXT_DYING))
        return TRAIN_OK;
    return error_report(
        FAIL(TRAIN_ERR_STATE, "%s was called %s", call,
             context_is(ctx, CONTEXT_FORKED) ? "in a forked child" : "after train_finalize"));
}

train_status_t collective_begin(train_context_t *ctx, waiting_call_t call)
{
    return collective_begin_sized(ctx, call, NULL, ELEMENT_FLOAT);
}

train_status_t collective_begin_sized(train_context_t *ctx, waiting_call_t call,
                                      const size_t *count, element_t element)
{
    if (context_is(ctx, CONTEXT_INERT))
        return error_report(
            FAIL(TRAIN_ERR_STATE, "%s: this rank is not in the trial", waiting_call_name(call)));
    if (!context_is(ctx, CONTEXT_RUNNING) && !context_is(ctx, CONTEXT_DYING))
        return call_refusal(ctx, waiting_call_name(call));
    atomic_store_explicit(&ctx->shared->call, call, memory_order_relaxed);
    shared_status_count_collective(ctx->shared);
    ctx->open_collective = flight_recorder_note((int)call, count, element);
    /* A checkpoint is mostly work, and counting it as waiting would hide a slow disk. */
    train_span_begin_as(ctx, waiting_call_name(call),
                        call == CALL_CHECKPOINT ? TRAIN_SPAN_WORK : TRAIN_SPAN_COMMUNICATION,
                        DEFAULT_TRACE_LEVEL);
    if (atomic_load_explicit(&ctx->loop.mpi_due, memory_order_relaxed))
        loop_run(&ctx->loop, DRIVER_PROGRAM);
    return TRAIN_OK;
}

static void leave(train_context_t *ctx)
{
    if (ctx->open_collective)
        atomic_store_explicit(ctx->open_collective, false, memory_order_relaxed);
    shared_status_count_collective(ctx->shared);
    atomic_store_explicit(&ctx->shared->call, CALL_NONE, memory_order_relaxed);
    shared_status_note_progress(ctx->shared);
    train_span_end(ctx);
}

train_status_t collective_end(train_context_t *ctx, train_status_t status)
{
    leave(ctx);
    return status == TRAIN_OK ? status : error_report(status);
}

train_status_t collective_end_agreed(train_context_t *ctx, train_status_t status)
{
    leave(ctx);
    return ctx->layout.rank == 0 ? error_report(status) : status;
}

train_status_t collective_end_save(train_context_t *ctx, train_status_t status)
{
    saved_error_t outcome = error_save(status);
    if (status != TRAIN_OK)
        stopping_note_failed_save(ctx);
    leave(ctx);
    return error_restore(&outcome);
}
