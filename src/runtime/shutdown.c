/* Ending the stream of metrics: in good order, or in haste. */
#include "comm/comm.h"
#include "runtime/context.h"
#include "site/launched_rank.h"

typedef struct closing {
    trial_status_t status;
    stall_watch_t turns, failures;
    bool asked;
} closing_t;

static void close_writer(train_context_t *ctx, trial_status_t status)
{
    writer_close(ctx->stream.writer, ctx->failure.first ? TRIAL_FAILED : status,
                 ctx->failure.first);
}

/* Rank 0's part of one round of finishing. */
static void close_writer_when_due(train_context_t *ctx, closing_t *closing)
{
    stream_part_t *stream = &ctx->stream;
    writer_state_t state = writer_state(stream->writer);
    bool has_work = closing->asked || state.written < state.submitted;
    /* A long rebuild of the views is no hang. But while a rank is awaited, the writer also turns
     * for the system readings that a hung one goes on sending. */
    bool awaits_writer = merge_is_finished(stream->merge) || ctx->loop.out.size;
    if (state.turns != closing->turns.progress && has_work && awaits_writer)
        shared_status_note_progress(ctx->shared);
    if (!state.failing)
        closing->failures = (stall_watch_t){0};
    else if (stall_watch_expired(&closing->failures, state.turns, WRITER_STALL_S))
        writer_stop_retrying(stream->writer);
    if (!has_work)
        closing->turns = (stall_watch_t){0};
    else if (stall_watch_expired(&closing->turns, state.turns, WRITER_HUNG_S))
        stream->is_discarding = true;

    /* The other ranks stay for as long as a trace needs them. */
    if (!merge_is_finished(stream->merge) || ctx->loop.out.size || !loop_wind_up(&ctx->loop))
        return;
    if (!closing->asked)
        close_writer(ctx, closing->status);
    closing->asked = true;
    if ((stream->links.control.closed = state.closed || stream->is_discarding))
        stream->links.control.outcome =
            error_save(state.closed ? writer_outcome(stream->writer) : writer_has_hung());
}

train_status_t shutdown_finish(train_context_t *ctx, trial_status_t status)
{
    loop_t *loop = &ctx->loop;
    const tree_control_t *control = &ctx->stream.links.control;
    closing_t closing = {.status = status};
    double give_up = INFINITY;
    for (waiter_t waiter = {.loop = loop};; waiter_pause(&waiter)) {
        if (atomic_load(&ctx->shared->drain_requested)
            || (clock_now() > give_up && !closing.asked)) {
            shutdown_drain(ctx, DRIVER_PROGRAM, NULL, TRIAL_UNKNOWN);
            return FAIL(TRAIN_ERR_STATE, "the job was ended before every rank had finished");
        }
        pthread_mutex_lock(&loop->mutex);
        loop->is_ending = true;
        waiter.pause_s = fmin(waiter.pause_s, loop_run_locked(loop, DRIVER_PROGRAM));
        if (ctx->stream.writer && !control->closed)
            close_writer_when_due(ctx, &closing);
        /* A rank that has failed may never answer, and yet not exit: it can be in MPI_Finalize. */
        if (loop->is_dying)
            give_up = fmin(give_up, clock_now() + DRAIN_WRITE_S);
        bool done = tree_links_are_done(&ctx->stream.links);
        pthread_mutex_unlock(&loop->mutex);
        if (done)
            return error_restore(&control->outcome);
    }
}

static void close_writer_in_haste(train_context_t *ctx, trial_status_t status)
{
    /* A trainrun that asked for this knows why, and records the end itself. */
    close_writer(ctx, atomic_load(&ctx->shared->drain_requested) ? TRIAL_UNKNOWN : status);
    double deadline = clock_now() + DRAIN_WRITE_S;
    for (waiter_t waiter = {0}; !writer_state(ctx->stream.writer).closed && clock_now() < deadline;)
        waiter_pause(&waiter);
}

void shutdown_drain(train_context_t *ctx, loop_driver_t driver, const failure_t *failure,
                    trial_status_t status_if_all_end)
{
    loop_t *loop = &ctx->loop;
    stream_part_t *stream = &ctx->stream;
    shared_status_t *shared = ctx->shared;
    pthread_mutex_lock(&loop->mutex);
    bool can_send = driver != DRIVER_BACKGROUND || comm_is_threaded();
    bool told = shared->supervised && atomic_load(&shared->drain_requested);
    double per_level_s = told ? DRAIN_TOLD_S_PER_LEVEL : DRAIN_UNTOLD_S_PER_LEVEL;
    double give_up = clock_now() + (can_send ? per_level_s * ctx->layout.height : 0);
    if (failure)
        failure_part_report(&ctx->failure, failure);
    loop->is_dying |= atomic_load(&shared->drain_requested);
    loop->is_ending = true;

    for (waiter_t waiter = {0};
         (can_send || stream->writer) && clock_now() < give_up + DRAIN_SEND_S;
         waiter_pause(&waiter)) {
        if (clock_now() >= give_up)
            merge_stop_waiting(stream->merge);
        loop_run_locked(loop, driver);
        if (merge_is_settled(stream->merge) && position_is_end(ctx->metrics.collector.position)
            && !loop->out.size && (stream->writer || link_is_idle()))
            break;
    }
    if (stream->writer)
        close_writer_in_haste(ctx,
                              merge_is_finished(stream->merge) ? status_if_all_end : TRIAL_UNKNOWN);
    pthread_mutex_unlock(&loop->mutex);

    /* Once this rank has gone, only a wrapper or a slow starter leaves rank 0 any time. */
    launched_rank_t launched;
    if (failure && can_send && !stream->writer && !shared->wrapper
        && !(launched_rank_read(&launched) && launched.launcher->is_slow_to_kill))
        clock_sleep(DRAIN_LINGER_S);
    atomic_store(&shared->drained, true);
    shared_status_notify(shared);
}

static bool awaits_failure(const train_context_t *ctx, trial_record_t *record)
{
    const attempt_record_t *attempt = record_last_attempt(record);
    return record->status != TRIAL_FAILED && attempt
           && text_equals(attempt->id, ctx->facts.attempt_id);
}

static bool trial_awaits_failure(const train_context_t *ctx)
{
    trial_record_t record = {0};
    bool awaits =
        record_load(ctx->storage.trial_dir, &record) == TRAIN_OK && awaits_failure(ctx, &record);
    record_clear(&record);
    return awaits;
}

void shutdown_record_late_failure(const train_context_t *ctx, const failure_t *failure)
{
    enum {
        TURNS = 16
    };
    /* Every rank may be here. They come to the lock in turns, and most then find nothing to do. */
    int rank = ctx->layout.rank;
    double own_turn = clock_now() + (rank ? 1 + rank % TURNS : 0) * LOOP_LONGEST_PAUSE_S;
    for (; clock_now() < own_turn; clock_sleep(LOOP_LONGEST_PAUSE_S))
        if (!trial_awaits_failure(ctx))
            return;
    trial_t *trial = NULL;
    train_status_t status = trial_awaits_failure(ctx)
                                ? trial_open(ctx->storage.trial_dir, hex_id_random().text, &trial)
                                : TRAIN_OK;
    if (trial && awaits_failure(ctx, &trial->record))
        status = trial_end_attempt(trial, TRIAL_FAILED, failure);
    if (status != TRAIN_OK && trial_awaits_failure(ctx))
        say("the trial cannot be marked as failed: %s", train_last_error());
    trial_close(trial);
}
