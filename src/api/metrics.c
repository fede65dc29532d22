#include "api/call.h"
#include "comm/comm.h"
#include "runtime/context.h"

static inline train_status_t reported(train_status_t status)
{
    return status == TRAIN_OK ? status : error_report(status);
}

/* A program that begins before the checkpoint's step has heard, from a rank that has asked for the
 * directory, that it is damaged. */
COLD static void settle_origin(train_context_t *ctx, int64_t step)
{
    pthread_mutex_lock(&ctx->resume.mutex);
    if (step < ctx->origin.first_step)
        resume_hand_out_directory(ctx);
    resume_settle(ctx);
    pthread_mutex_unlock(&ctx->resume.mutex);
}

COLD static train_status_t audit(train_context_t *ctx, int64_t step)
{
    train_status_t status = audit_step(ctx, step);
    if (status != TRAIN_OK)
        condition_signal(&ctx->shared->wake_service);
    return status;
}

train_status_t train_step(train_context_t *ctx, int64_t step)
{
    if (!context_is_recording(ctx))
        return call_refusal(ctx, __func__);
    if (UNLIKELY(recorder_is_provisional(&ctx->recorder)))
        settle_origin(ctx, step);
    if (UNLIKELY(!atomic_load_explicit(&ctx->recorder.stepped, memory_order_relaxed))) {
        stopwatch_begin_training(&ctx->stopwatch);
        atomic_store(&ctx->recorder.first_step, step);
        atomic_store(&ctx->recorder.stepped, true);
    }
    int64_t current = recorder_advance(&ctx->recorder, step);
    if (UNLIKELY(current != step))
        return error_report(FAIL(TRAIN_ERR_ARGUMENT,
                                 "cannot go back from step %" PRId64 " to step %" PRId64, current,
                                 step));
    if (UNLIKELY(atomic_load_explicit(&ctx->audit.is_due, memory_order_relaxed)))
        TRY(audit(ctx, step));
    shared_status_set_step(ctx->shared, step);
    if (UNLIKELY(tracer_wants_step(step)) && tracer_step(step))
        condition_signal(&ctx->shared->wake_service);
    if (atomic_load_explicit(&ctx->loop.mpi_due, memory_order_relaxed) && comm_is_mpi_thread(false))
        loop_run(&ctx->loop, DRIVER_STEP);
    return TRAIN_OK;
}

train_status_t train_set_total_steps(train_context_t *ctx, int64_t steps)
{
    if (!context_is_recording(ctx))
        return call_refusal(ctx, __func__);
    if (steps < 0)
        return error_report(FAIL(TRAIN_ERR_ARGUMENT, "the total of steps is negative"));
    if (ctx->layout.rank != 0 || atomic_exchange(&ctx->total_steps, steps) == steps)
        return TRAIN_OK;
    return error_report(
        loop_tell_writer(&ctx->loop, json_pack("{sI}", NOTE_TOTAL_STEPS, (json_int_t)steps)));
}

train_status_t train_log(train_context_t *ctx, const char *name, double value)
{
    if (!context_is_recording(ctx))
        return call_refusal(ctx, __func__);
    if (recorder_log_at_once(&ctx->recorder, name, value))
        return TRAIN_OK;
    return reported(recorder_log(&ctx->recorder, name, value));
}

train_status_t train_log_weighted(train_context_t *ctx, const char *name, double value,
                                  double weight)
{
    if (!context_is_recording(ctx))
        return call_refusal(ctx, __func__);
    return reported(recorder_log_weighted(&ctx->recorder, name, value, weight));
}

train_status_t train_set_reduction(train_context_t *ctx, const char *name, train_reduction_t how)
{
    if (!context_is_recording(ctx))
        return call_refusal(ctx, __func__);
    if ((unsigned)how > LAST_REDUCTION)
        return error_report(FAIL(TRAIN_ERR_ARGUMENT, "%d is not a reduction", (int)how));
    return reported(recorder_set_reduction(&ctx->recorder, name, how));
}

train_status_t train_write_events(train_context_t *ctx, const train_event_t *events, size_t count,
                                  bool flush)
{
    if (!context_is_recording(ctx))
        return call_refusal(ctx, __func__);
    if (!events && count)
        return error_report(FAIL(TRAIN_ERR_ARGUMENT, "the list of events is NULL"));
    if (UNLIKELY(recorder_is_provisional(&ctx->recorder)))
        resume_settle(ctx);
    train_status_t status = TRAIN_OK;
    for (size_t i = 0; i < count; i++) {
        train_status_t logged = reported(recorder_log_event(&ctx->recorder, &events[i]));
        status = logged == TRAIN_OK ? status : logged;
    }
    train_status_t flushed = flush ? train_flush(ctx) : TRAIN_OK;
    return flushed == TRAIN_OK ? status : flushed;
}

train_status_t train_flush(train_context_t *ctx)
{
    if (!context_is_recording(ctx))
        return call_refusal(ctx, __func__);
    resume_settle(ctx);
    recorder_flush(&ctx->recorder);
    /* The writer has warned of a failure already. */
    if (ctx->layout.size == 1)
        return flush_until_written(ctx);
    if (!comm_is_threaded() && comm_is_mpi_thread(false))
        loop_run(&ctx->loop, DRIVER_PROGRAM);
    return TRAIN_OK;
}
