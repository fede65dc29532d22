#include "api/call.h"
#include "runtime/context.h"

/* Where there are no ranks to ask, a reason that was agreed on earlier still stands. */
static bool poll(train_context_t *ctx, bool (*ask_ranks)(train_context_t *ctx))
{
    if (context_is(ctx, CONTEXT_INERT) || collective_begin(ctx, CALL_POLL) != TRAIN_OK)
        return train_get_stop_reason(ctx);
    bool answer = ask_ranks(ctx);
    collective_end(ctx, TRAIN_OK);
    return answer;
}

bool train_should_stop(train_context_t *ctx)
{
    return poll(ctx, stopping_poll_for_stop);
}

bool train_should_checkpoint(train_context_t *ctx)
{
    return poll(ctx, stopping_poll_for_checkpoint);
}

train_stop_reason_t train_get_stop_reason(const train_context_t *ctx)
{
    return ctx ? stopping_tell_reason(ctx) : TRAIN_STOP_NONE;
}
