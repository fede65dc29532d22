/* The collectives of other libraries, which the program tells us of. */
#include "comm/flight_recorder.h"
#include "runtime/context.h"

static _Thread_local atomic_bool *open_call;

static void close_call(void)
{
    if (open_call)
        atomic_store_explicit(open_call, false, memory_order_relaxed);
    open_call = NULL;
}

void train_collective_begin(train_context_t *ctx, const char *group, const char *call,
                            int64_t bytes)
{
    group = group && *group ? group : "world";
    call = call && *call ? call : "a collective";
    if (context_is(ctx, CONTEXT_RUNNING)) {
        close_call();
        open_call = flight_recorder_note_named(group, call, bytes);
    }
    train_span_begin_as(ctx, call, TRAIN_SPAN_COMMUNICATION, DEFAULT_TRACE_LEVEL);
    train_span_arg_string(ctx, "group", group);
    train_span_arg_int(ctx, "bytes", bytes);
}

void train_collective_end(train_context_t *ctx)
{
    if (context_is(ctx, CONTEXT_RUNNING)) {
        close_call();
        shared_status_note_progress(ctx->shared);
    }
    train_span_end(ctx);
}
