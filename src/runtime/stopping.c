/* Agreeing on when to save and when to stop. Any rank may have had a signal; rank 0 keeps time. */
#include "base/json.h"
#include "base/number/number.h"
#include "comm/comm.h"
#include "config/settings.h"
#include "rank/signals.h"
#include "runtime/context.h"
#include "runtime/waits.h"

#include <math.h>

/* Bits of a poll. The low ones are 1 << a train_stop_reason_t. */
enum {
    REASON_BITS = 0xff,
    CHECKPOINT_DUE = 1 << 8,
    STEPPED_SINCE_CHECKPOINT_POLL = 1 << 9,
    DECISION_DUE = 1 << 10
};

static double seconds_until_limit(const json_t *settings)
{
    const char *slurm_end = getenv("SLURM_JOB_END_TIME");
    double limit_s = json_get_number(settings, "time_limit", 0), end;
    if (limit_s == 0)
        limit_s = INFINITY;
    if (slurm_end && text_to_number(slurm_end, &end) && end > 0)
        limit_s = MIN(limit_s, end - clock_unix());
    return limit_s;
}

void stopping_init(train_context_t *ctx)
{
    stopping_t *stopping = &ctx->stopping;
    const json_t *settings = ctx->settings;
    double own_s = settings_stop_after(settings, seconds_until_limit(settings));
    double after_s = MIN(own_s, json_get_number(settings, "stop_after", INFINITY));
    bool keeps_time = ctx->layout.rank == 0;
    stopping->deadline = keeps_time ? stopping->began + after_s : INFINITY;
    stopping->checkpoint_every_s =
        keeps_time ? json_get_number(settings, "checkpoint_every", 0) : 0;
    stopping->last_checkpoint = clock_now();
    stopping->checkpoint_poll_step = -1;
    const referee_t *referee = &ctx->referee;
    stopping->next_decision = referee->rule.metric
                                  ? asha_next_decision(&referee->rule, referee->earlier_reports)
                                  : INT64_MAX;
}

static unsigned timers_due(stopping_t *stopping)
{
    if (isinf(stopping->deadline) && stopping->checkpoint_every_s == 0)
        return 0;
    double now = clock_now();
    /* The next chance to stop is about as far off as the last one was. */
    double gap_s = stopping->last_poll > 0 ? now - stopping->last_poll : 0;
    stopping->longest_gap_s = MAX(stopping->longest_gap_s, gap_s);
    stopping->last_poll = now;
    bool limit_near = now + stopping->longest_gap_s >= stopping->deadline;
    bool checkpoint_due = stopping->checkpoint_every_s > 0
                          && now - stopping->last_checkpoint >= stopping->checkpoint_every_s;
    return (limit_near ? 1U << TRAIN_STOP_TIME_LIMIT : 0) | (checkpoint_due ? CHECKPOINT_DUE : 0);
}

static int64_t reports_so_far(const train_context_t *ctx)
{
    return ctx->referee.earlier_reports
           + atomic_load_explicit(&ctx->recorder.reports, memory_order_relaxed);
}

static unsigned verdict_bit(const train_context_t *ctx)
{
    return 1U << atomic_load_explicit(&ctx->referee.verdict, memory_order_relaxed) & ~1U;
}

/* Some rank has just made a report that the sweep will judge. Waiting for the writer to see it is
 * what stops a poor trial now, and not after another epoch. */
static train_status_t await_decision(train_context_t *ctx, unsigned *bits)
{
    json_t *unused = NULL;
    pump_sync(&ctx->pump, &unused);
    json_decref(unused);
    ctx->stopping.next_decision = asha_next_decision(&ctx->referee.rule, reports_so_far(ctx));
    *bits |= verdict_bit(ctx);
    return comm_combine_bits(bits);
}

/* Returns the bits that any rank has set, with `own` among this one's. */
static unsigned poll_ranks(train_context_t *ctx, unsigned own)
{
    if (context_is(ctx, CONTEXT_INERT) || collective_begin(ctx, CALL_POLL) != TRAIN_OK || !ctx)
        return 0;
    shared_status_t *shared = ctx->shared;
    if (!atomic_load_explicit(&shared->polls, memory_order_relaxed)) {
        signals_catch_stops(shared);
        atomic_store(&shared->polls, true);
    }
    unsigned bits = own | timers_due(&ctx->stopping);
    if (atomic_load_explicit(&shared->stop_signal, memory_order_relaxed))
        bits |= 1U << TRAIN_STOP_SIGNAL;
    if (atomic_load_explicit(&ctx->stopping.pending.stop, memory_order_relaxed))
        bits |= 1U << TRAIN_STOP_REQUEST;
    if (atomic_load_explicit(&ctx->stopping.pending.checkpoint, memory_order_relaxed))
        bits |= CHECKPOINT_DUE;
    bits |=
        verdict_bit(ctx) | (reports_so_far(ctx) >= ctx->stopping.next_decision ? DECISION_DUE : 0);
    train_status_t status = comm_combine_bits(&bits);
    collective_end(ctx,
                   status == TRAIN_OK && bits & DECISION_DUE ? await_decision(ctx, &bits) : status);
    if (bits & REASON_BITS && !atomic_load(&ctx->stopping.reason))
        atomic_store(&ctx->stopping.reason, __builtin_ctz(bits));
    return bits;
}

/* A program that has been told of a reason is taken to have ended for it. */
static train_stop_reason_t tell_reason(const train_context_t *ctx)
{
    int reason = atomic_load(&ctx->stopping.reason);
    if (reason && !context_is(ctx, CONTEXT_FINISHED)
        && atomic_exchange(&ctx->shared->stop_reason, reason) != reason)
        shared_status_notify(ctx->shared);
    return (train_stop_reason_t)reason;
}

bool train_should_stop(train_context_t *ctx)
{
    if (!ctx)
        return poll_ranks(ctx, 0);
    stopping_t *stopping = &ctx->stopping;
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
    return tell_reason(ctx) != TRAIN_STOP_NONE;
}

bool train_should_checkpoint(train_context_t *ctx)
{
    unsigned bits = poll_ranks(ctx, 0);
    if (!ctx)
        return false;
    stopping_t *stopping = &ctx->stopping;
    bool due = bits & CHECKPOINT_DUE || atomic_load(&stopping->reason);
    atomic_store_explicit(&stopping->pending.polls_for_checkpoint, true, memory_order_relaxed);
    stopping->checkpoint_poll_step = due ? -1 : recorder_position(&ctx->recorder).step;
    return due;
}

train_stop_reason_t train_get_stop_reason(const train_context_t *ctx)
{
    return ctx ? tell_reason(ctx) : TRAIN_STOP_NONE;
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
        say("--checkpoint-every has no effect: the program has not called train_should_checkpoint");
}

const char *stopping_final_status(const train_context_t *ctx)
{
    return trial_status_after(atomic_load(&ctx->shared->stop_reason));
}
