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

train_status_t train_state_remove(train_context_t *ctx, const char *name)
{
    if (!context_is(ctx, CONTEXT_RUNNING))
        return call_refusal(ctx, __func__);
    if (!name)
        return error_report(FAIL(TRAIN_ERR_ARGUMENT, "train_state_remove: the name is NULL"));
    training_state_remove(ctx, name);
    return TRAIN_OK;
}

bool train_state_find(train_context_t *ctx, const char *name, train_tensor_t *found)
{
    train_tensor_t tensor;
    if (!context_is(ctx, CONTEXT_RUNNING) || !name || !training_state_find(ctx, name, &tensor))
        return false;
    /* Callers set no size, and one that was built for 0.2.0 has no more room. */
    tensor.size = offsetof(train_tensor_t, resume_only);
    if (found)
        memcpy(found, &tensor, tensor.size);
    return true;
}

train_status_t train_state_read(train_context_t *ctx, const char *name, void *data, size_t *size)
{
    if (!name || !size || (*size && !data))
        return error_report(FAIL(TRAIN_ERR_ARGUMENT, "train_state_read: an argument is NULL"));
    if (context_is(ctx, CONTEXT_RUNNING))
        return error_report(training_state_read(ctx, name, data, size));
    *size = 0;
    return call_refusal(ctx, __func__);
}

train_status_t train_state_set_check(train_context_t *ctx, train_state_check_f check, void *user)
{
    if (!context_is(ctx, CONTEXT_RUNNING))
        return call_refusal(ctx, __func__);
    pthread_mutex_lock(&ctx->training.mutex);
    ctx->training.check = check;
    ctx->training.check_user = user;
    pthread_mutex_unlock(&ctx->training.mutex);
    return TRAIN_OK;
}

train_status_t train_state_set_stream(train_context_t *ctx, void *stream)
{
    if (!context_is(ctx, CONTEXT_RUNNING))
        return call_refusal(ctx, __func__);
    devices_set_stream(stream);
    return TRAIN_OK;
}

train_status_t train_state_restore(train_context_t *ctx, int64_t *next_step)
{
    int64_t unused = 0, *step = next_step ? next_step : &unused;
    train_status_t status =
        context_is(ctx, CONTEXT_INERT) ? TRAIN_OK : collective_begin(ctx, CALL_CHECKPOINT);
    if (status != TRAIN_OK || context_is(ctx, CONTEXT_INERT)) {
        *step = 0;
        return status;
    }
    status = training_state_restore(ctx, step);
    if (!atomic_load(&ctx->recorder.stepped) && !atomic_load(&ctx->saves.has_begun))
        stopwatch_begin_training(&ctx->stopwatch);
    return collective_end_agreed(ctx, status);
}

static train_status_t save(train_context_t *ctx, int64_t next_step, bool is_interim)
{
    TRY(collective_begin(ctx, CALL_CHECKPOINT));
    stopwatch_begin_saving(&ctx->stopwatch);
    train_status_t status = saves_save_state(ctx, next_step, is_interim);
    stopwatch_end_saving(&ctx->stopwatch);
    return collective_end_save(ctx, status);
}

train_status_t train_state_save(train_context_t *ctx, int64_t next_step)
{
    return save(ctx, next_step, false);
}

static train_status_t take_snapshot(train_context_t *ctx, int64_t next_step, unsigned bits)
{
    TRY(collective_begin(ctx, CALL_CHECKPOINT));
    snapshots_take_turn(ctx, next_step, bits);
    return collective_end(ctx, TRAIN_OK);
}

train_status_t train_state_save_if_due(train_context_t *ctx, int64_t next_step)
{
    if (context_is(ctx, CONTEXT_INERT))
        return TRAIN_OK;
    TRY(collective_begin(ctx, CALL_POLL));
    unsigned snapshot_bits = snapshots_poll_bits(ctx, next_step);
    save_due_t due = stopping_poll_for_state_save(ctx, next_step, &snapshot_bits);
    collective_end(ctx, TRAIN_OK);
    if (due == DUE_NOTHING) {
        audit_note_next_step(ctx, next_step);
        return snapshots_need_turn(ctx, snapshot_bits)
                   ? take_snapshot(ctx, next_step, snapshot_bits)
                   : TRAIN_OK;
    }
    train_status_t status;
    do
        status = save(ctx, next_step, due == DUE_INTERIM);
    while (stopping_take_retry(ctx));
    return status;
}

train_status_t train_state_fence(train_context_t *ctx)
{
    if (!context_is(ctx, CONTEXT_RUNNING) && !context_is(ctx, CONTEXT_DYING))
        return context_is(ctx, CONTEXT_FINISHED) ? TRAIN_OK : call_refusal(ctx, __func__);
    atomic_store_explicit(&ctx->training.has_fenced, true, memory_order_relaxed);
    atomic_store_explicit(&ctx->training.may_have_changed, true, memory_order_relaxed);
    atomic_store_explicit(&ctx->snapshots.has_fenced, true, memory_order_relaxed);
    bool is_for_save = atomic_load(&ctx->saves.phase) == SAVE_COPYING;
    if (is_for_save || keeper_is_in(&ctx->snapshots, KEEPER_COPYING)) {
        double began = clock_now();
        train_span_begin(ctx, __func__);
        stopwatch_begin_saving(&ctx->stopwatch);
        saves_fence(ctx);
        stopwatch_count_snapshot(&ctx->stopwatch, is_for_save ? 0 : clock_now() - began);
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
