/* Agreeing on when to save and when to stop. Any rank may have had a signal; rank 0 keeps time. */
#include "comm/comm.h"
#include "rank/signals.h"
#include "runtime/context.h"
#include "site/scheduler.h"

/* Bits of a poll. The low ones are 1 << a train_stop_reason_t. */
enum {
    REASON_BITS = 0xff,
    CHECKPOINT_DUE = 1 << 8,
    STEPPED_SINCE_CHECKPOINT_POLL = 1 << 9,
    DECISION_DUE = 1 << 10,
    SAVE_NOT_ASKED = 1 << 11,
    STOP_IS_HEEDED = 1 << 12
};

/* A stop's save is worth another try, but a full disk is not worth one in every step. */
enum {
    MOST_SAVES_FOR_A_STOP = 3
};

void stopping_init(train_context_t *ctx)
{
    stopping_t *stopping = &ctx->stopping;
    const settings_t *settings = &ctx->settings;
    double limit_s =
        fmin(settings->time_limit > 0 ? settings->time_limit : INFINITY, scheduler_seconds_left());
    double after_s = fmin(settings_stop_after(settings, limit_s), ctx->launch.stop_after);
    bool keeps_time = ctx->layout.rank == 0;
    stopping->deadline = keeps_time ? stopping->began + after_s : INFINITY;
    stopping->checkpoint_every_s = !keeps_time ? 0
                                   : settings->checkpoint_every_is_auto
                                       ? LEAST_CHECKPOINT_INTERVAL_S
                                       : settings->checkpoint_every;
    stopping->last_checkpoint = clock_now();
    stopping->checkpoint_poll_step = -1;
    stopping->next_decision = pruner_run_next_decision(&ctx->pruning, ctx->pruning.earlier_reports);
}

static double best_interval_s(train_context_t *ctx, double now)
{
    attempt_times_t times = stopwatch_read(&ctx->stopwatch, now, now);
    experience_t all = ctx->stopping.earlier;
    all.running_s += times.training + times.saving;
    all.saving_s += times.saving;
    all.saves += times.saves;
    return experience_checkpoint_interval_s(all);
}

/* While a save is being written, another would only wait for it. */
static bool is_checkpoint_due(train_context_t *ctx, double now)
{
    const stopping_t *stopping = &ctx->stopping;
    double since_s = now - stopping->last_checkpoint;
    return stopping->checkpoint_every_s > 0 && since_s >= stopping->checkpoint_every_s
           && !saves_are_busy(&ctx->saves)
           && (!ctx->settings.checkpoint_every_is_auto || since_s >= best_interval_s(ctx, now));
}

static unsigned timers_due(train_context_t *ctx)
{
    stopping_t *stopping = &ctx->stopping;
    if (isinf(stopping->deadline) && stopping->checkpoint_every_s == 0)
        return 0;
    double now = clock_now();
    /* The next chance to stop is about as far off as the last one was. */
    double gap_s = stopping->last_poll > 0 ? now - stopping->last_poll : 0;
    stopping->longest_gap_s = MAX(stopping->longest_gap_s, gap_s);
    stopping->last_poll = now;
    bool limit_near = now + stopping->longest_gap_s >= stopping->deadline;
    return (limit_near ? 1U << TRAIN_STOP_TIME_LIMIT : 0)
           | (is_checkpoint_due(ctx, now) ? CHECKPOINT_DUE : 0);
}

static int64_t reports_so_far(const train_context_t *ctx)
{
    return ctx->pruning.earlier_reports
           + atomic_load_explicit(&ctx->recorder.reports, memory_order_relaxed);
}

static unsigned decision_bit(const train_context_t *ctx)
{
    return 1U << atomic_load_explicit(&ctx->pruning.decision, memory_order_relaxed) & ~1U;
}

/* Some rank has just made a report that the sweep will judge. Waiting for the writer to see it is
 * what stops a poor trial now, and not after another epoch. */
static train_status_t await_decision(train_context_t *ctx, unsigned *bits)
{
    TRY(flush_until_durable(ctx));
    ctx->stopping.next_decision = pruner_run_next_decision(&ctx->pruning, reports_so_far(ctx));
    *bits |= decision_bit(ctx);
    return comm_combine_bits(bits);
}

/* Returns the bits that any rank has set, with `own` among this one's. */
static unsigned poll_ranks(train_context_t *ctx, unsigned own)
{
    shared_status_t *shared = ctx->shared;
    if (!atomic_load_explicit(&shared->polls, memory_order_relaxed)) {
        signals_catch_stops();
        atomic_store(&shared->polls, true);
    }
    unsigned bits = own | timers_due(ctx);
    if (atomic_load_explicit(&shared->stop_signal, memory_order_relaxed))
        bits |= 1U << TRAIN_STOP_SIGNAL;
    if (atomic_load_explicit(&ctx->stopping.pending.stop, memory_order_relaxed))
        bits |= 1U << TRAIN_STOP_REQUEST;
    if (atomic_load_explicit(&ctx->stopping.pending.checkpoint, memory_order_relaxed))
        bits |= CHECKPOINT_DUE;
    bits |=
        decision_bit(ctx) | (reports_so_far(ctx) >= ctx->stopping.next_decision ? DECISION_DUE : 0);
    train_status_t status = comm_combine_bits(&bits);
    if (status == TRAIN_OK && bits & DECISION_DUE)
        status = await_decision(ctx, &bits);
    if (status != TRAIN_OK)
        error_report(status);
    if (bits & REASON_BITS && !atomic_load(&ctx->stopping.reason))
        atomic_store(&ctx->stopping.reason, __builtin_ctz(bits));
    return bits;
}

train_stop_reason_t stopping_tell_reason(const train_context_t *ctx)
{
    int reason = atomic_load(&ctx->stopping.reason);
    if (reason && atomic_load(&ctx->state) < CONTEXT_FORKED
        && atomic_exchange(&ctx->shared->stop_reason, reason) != reason)
        shared_status_notify(ctx->shared);
    return (train_stop_reason_t)reason;
}

/* A program that asks only now and then has trained on since the stop's save. */
static void note_stop_said(train_context_t *ctx)
{
    stopping_t *stopping = &ctx->stopping;
    if (!stopping->has_said_stop
        && stopping->save_asked_step != recorder_position(&ctx->recorder).step)
        stopping->is_save_asked = false;
    stopping->has_said_stop = true;
}

bool stopping_poll_for_stop(train_context_t *ctx)
{
    stopping_t *stopping = &ctx->stopping;
    atomic_store_explicit(&stopping->has_called_should_stop, true, memory_order_relaxed);
    atomic_store_explicit(&stopping->pending.polls_for_stop, true, memory_order_relaxed);
    bool known = atomic_load_explicit(&stopping->reason, memory_order_relaxed);
    bool stepped = stopping->checkpoint_poll_step != recorder_position(&ctx->recorder).step;
    unsigned bits = poll_ranks(ctx, stepped ? STEPPED_SINCE_CHECKPOINT_POLL : 0);
    stopping->checkpoint_poll_step = -1;
    /* The program has just been told not to save. If it stopped now it might lose its work, so the
     * news waits for the next step's train_should_checkpoint. */
    if (!known
        && !(
            bits
            & (STEPPED_SINCE_CHECKPOINT_POLL | 1U << TRAIN_STOP_SWEEP | 1U << TRAIN_STOP_COMPLETE)))
        return false;
    if (stopping_tell_reason(ctx) == TRAIN_STOP_NONE)
        return false;
    note_stop_said(ctx);
    return true;
}

bool stopping_is_heeded(const train_context_t *ctx)
{
    return atomic_load_explicit(&ctx->stopping.has_called_should_stop, memory_order_relaxed)
           || atomic_load_explicit(&ctx->shared->stop_reason, memory_order_relaxed);
}

static void warn_of_unheeded_stop(train_context_t *ctx)
{
    if (ctx->layout.rank == 0 && !ctx->stopping.warned_of_no_stop_polls)
        say("the job was asked to stop, but the program never asks whether to stop: it calls "
            "neither train_should_stop nor train_get_stop_reason");
    ctx->stopping.warned_of_no_stop_polls = true;
}

bool stopping_poll_for_checkpoint(train_context_t *ctx)
{
    stopping_t *stopping = &ctx->stopping;
    unsigned bits = poll_ranks(ctx, (stopping->is_save_asked ? 0 : SAVE_NOT_ASKED)
                                        | (stopping_is_heeded(ctx) ? STOP_IS_HEEDED : 0));
    if (stopping->saves_asked && !(bits & STOP_IS_HEEDED))
        warn_of_unheeded_stop(ctx);
    bool for_stop = atomic_load(&stopping->reason) && bits & SAVE_NOT_ASKED;
    if (for_stop) {
        stopping->is_save_asked = true;
        stopping->saves_asked++;
        stopping->save_asked_step = recorder_position(&ctx->recorder).step;
    }
    bool due = for_stop || bits & CHECKPOINT_DUE;
    atomic_store_explicit(&stopping->pending.polls_for_checkpoint, true, memory_order_relaxed);
    stopping->checkpoint_poll_step = due ? -1 : recorder_position(&ctx->recorder).step;
    return due;
}

bool stopping_poll_for_state_save(train_context_t *ctx)
{
    atomic_store_explicit(&ctx->stopping.pending.polls_for_stop, true, memory_order_relaxed);
    if (atomic_load_explicit(&ctx->shared->stop_reason, memory_order_relaxed))
        note_stop_said(ctx);
    return stopping_poll_for_checkpoint(ctx);
}

void stopping_note_failed_save(train_context_t *ctx)
{
    if (ctx->stopping.saves_asked < MOST_SAVES_FOR_A_STOP)
        ctx->stopping.is_save_asked = false;
}

trial_status_t stopping_final_status(const train_context_t *ctx)
{
    const shared_status_t *shared = ctx->shared;
    int reason = atomic_load(&shared->stop_reason);
    /* The program's own handler has had SIGTERM, and may have cut the work short. */
    if (!reason && atomic_load(&shared->stop_signal) == SIGTERM && !atomic_load(&shared->polls)
        && !atomic_load(&shared->stop_unnoticed))
        reason = TRAIN_STOP_SIGNAL;
    return trial_status_after(reason);
}

void stopping_warn_if_unpolled(train_context_t *ctx, bool at_end)
{
    stopping_t *stopping = &ctx->stopping;
    if (!context_is(ctx, CONTEXT_RUNNING) || stopping->checkpoint_every_s == 0
        || atomic_load(&stopping->pending.polls_for_checkpoint))
        return;
    /* Early too, since a job that is killed never gets to its end. */
    double patience_s = MAX(2 * stopping->checkpoint_every_s, 60);
    if (!at_end && clock_now() - stopping->began < patience_s)
        return;
    if (!atomic_exchange(&stopping->warned_of_no_polls, true))
        say("--checkpoint-every has no effect: the program has not called train_should_checkpoint "
            "or train_state_save_if_due");
}
