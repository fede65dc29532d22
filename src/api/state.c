/* The training state. To a rank that is not in the trial, it is new and never due. */
#include "api/call.h"
#include "runtime/context.h"

#include <train/state.h>

train_status_t train_state_add(train_context_t *ctx, const train_tensor_t *tensor)
{
    if (!context_is(ctx, CONTEXT_RUNNING))
        return call_refusal(ctx, __func__);
    return error_report(training_state_add(ctx, tensor));
}

bool train_state_find(train_context_t *ctx, const char *name, train_tensor_t *found)
{
    train_tensor_t tensor;
    if (!context_is(ctx, CONTEXT_RUNNING) || !name || !training_state_find(ctx, name, &tensor))
        return false;
    if (found)
        *found = tensor;
    return true;
}

train_status_t train_state_restore(train_context_t *ctx, int64_t *next_step)
{
    if (next_step)
        *next_step = 0;
    if (context_is(ctx, CONTEXT_INERT))
        return TRAIN_OK;
    TRY(collective_begin(ctx, CALL_CHECKPOINT));
    train_status_t status = training_state_restore(ctx);
    if (!atomic_load(&ctx->recorder.stepped) && !atomic_load(&ctx->saves.has_begun))
        stopwatch_begin_training(&ctx->stopwatch);
    if (next_step)
        *next_step = ctx->first_step;
    return collective_end_agreed(ctx, status);
}

train_status_t train_state_save(train_context_t *ctx, int64_t next_step)
{
    TRY(collective_begin(ctx, CALL_CHECKPOINT));
    stopwatch_begin_saving(&ctx->stopwatch);
    train_status_t status = saves_save_state(ctx, next_step);
    stopwatch_end_saving(&ctx->stopwatch);
    return collective_end_save(ctx, status);
}

train_status_t train_state_save_if_due(train_context_t *ctx, int64_t next_step)
{
    if (context_is(ctx, CONTEXT_INERT))
        return TRAIN_OK;
    TRY(collective_begin(ctx, CALL_POLL));
    bool is_due = stopping_poll_for_state_save(ctx);
    collective_end(ctx, TRAIN_OK);
    return is_due ? train_state_save(ctx, next_step) : TRAIN_OK;
}

train_status_t train_state_fence(train_context_t *ctx)
{
    if (!context_is(ctx, CONTEXT_RUNNING) && !context_is(ctx, CONTEXT_DYING))
        return context_is(ctx, CONTEXT_FINISHED) ? TRAIN_OK : call_refusal(ctx, __func__);
    if (atomic_load(&ctx->saves.phase) == SAVE_COPYING) {
        train_span_begin(ctx, __func__);
        stopwatch_begin_saving(&ctx->stopwatch);
        saver_fence(&ctx->saves);
        stopwatch_end_saving(&ctx->stopwatch);
        train_span_end(ctx);
    }
    return TRAIN_OK;
}

train_status_t train_state_wait(train_context_t *ctx)
{
    TRY(collective_begin(ctx, CALL_CHECKPOINT));
    return collective_end_save(ctx, saves_wait(ctx));
}

train_status_t train_state_check_replicas(train_context_t *ctx)
{
    TRY(collective_begin(ctx, CALL_CHECKPOINT));
    return collective_end_agreed(ctx, training_state_check_replicas(ctx));
}
