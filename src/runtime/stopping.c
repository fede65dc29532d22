/* Agreeing on when to save and when to stop. Any rank may have had a signal; rank 0 keeps time. */
#include "comm/comm.h"
#include "rank/signals.h"
#include "runtime/context.h"
#include "site/scheduler.h"
#include "store/policy/stop_margin.h"

/* Bits of a poll. The low ones are 1 << a train_stop_reason_t, and the high ones the snapshots'. */
enum {
    REASON_BITS = 0xff,
    CHECKPOINT_DUE = 1 << 8,
    STEPPED_SINCE_CHECKPOINT_POLL = 1 << 9,
    DECISION_DUE = 1 << 10,
    SAVE_NOT_ASKED = 1 << 11,
    STOP_IS_HEEDED = 1 << 12,
    INTERIM_DUE = 1 << 13,
    MEASURE_DUE = 1 << 14, /* a save, to learn how long one takes */
    HAS_TENSORS = 1 << 15,
    RETRY_DUE = 1 << 16,
    HAS_DATA_STEPS = 1 << 17
};

/* A stop's save is worth another try, but a full disk is not worth one in every step. */
enum {
    MOST_SAVES_FOR_A_STOP = 3
};
#define RETRY_PAUSE_S 0.5

/* trainrun counts from its launch, and a program may take minutes to ask for its context. */
static double launch_time(const train_context_t *ctx)
{
    process_facts_t wrapper;
    if (!ctx->shared->wrapper || !process_read(ctx->shared->wrapper, &wrapper))
        return ctx->stopping.began;
    double age_s =
        clock_seconds(CLOCK_BOOTTIME) - (double)wrapper.start_ticks / (double)sysconf(_SC_CLK_TCK);
    return fmin(clock_now() - age_s, ctx->stopping.began);
}

static void find_limit(train_context_t *ctx)
{
    stopping_t *stopping = &ctx->stopping;
    const settings_t *settings = &ctx->settings;
    const launch_spec_t *launch = &ctx->launch;
    double left_s =
        fmin(settings->time_limit > 0 ? settings->time_limit : INFINITY, scheduler_seconds_left());
    double deadline = stopping->began + settings_stop_after(settings, left_s);
    stopping->limit = stopping->began + left_s;
    if (isfinite(launch->stop_after)) {
        double launched = launch_time(ctx);
        deadline = fmin(deadline, launched + launch->stop_after);
        stopping->limit =
            fmin(stopping->limit,
                 launched + (launch->limit_after > 0 ? launch->limit_after : launch->stop_after));
    }
    if (isinf(stopping->limit))
        return;
    stopping->least_margin_s = stopping->limit - deadline;
    /* Half of a short limit is set aside as it is. */
    double whole_s = launch->limit_after > 0 ? fmin(launch->limit_after, left_s) : left_s;
    if (!interval_is_never(settings->checkpoint_every))
        stopping->schedule.measure_at =
            stopping->began + stop_margin_measure_after_s(stopping->least_margin_s, whole_s);
}

void stopping_init(train_context_t *ctx)
{
    stopping_t *stopping = &ctx->stopping;
    const settings_t *settings = &ctx->settings;
    stopping->limit = stopping->schedule.measure_at = INFINITY;
    if (ctx->layout.rank == 0) {
        stopping->schedule = save_schedule_make(settings->checkpoint_every, settings->keep_every);
        find_limit(ctx);
    }
    /* After a start from a snapshot, the last one lies further back. */
    stopping->last_checkpoint =
        clock_now()
        - fmax(stopwatch_training_s(&ctx->stopwatch) - stopping->last_point.training_s, 0);
    stopping->checkpoint_poll_step = -1;
    atomic_store(&stopping->retry_step, -1);
    stopping->next_decision = pruner_run_next_decision(&ctx->pruning, ctx->pruning.earlier_reports);
}

static experience_t experience_so_far(train_context_t *ctx, double now)
{
    attempt_times_t times = stopwatch_read(&ctx->stopwatch, now, now);
    experience_t all = ctx->stopping.earlier;
    all.running_s += times.training + times.saving;
    all.saving_s += fmax(times.saving - times.snapshots, 0);
    all.saves += times.saves;
    return all;
}

static unsigned saves_due(train_context_t *ctx, double now)
{
    static const unsigned bits[] = {[SAVE_FOR_INTERVAL] = CHECKPOINT_DUE,
                                    [SAVE_TO_MEASURE] = MEASURE_DUE,
                                    [SAVE_AS_INTERIM] = INTERIM_DUE};
    const save_schedule_t *schedule = &ctx->stopping.schedule;
    save_moment_t moment = {now, ctx->stopping.last_checkpoint, saves_are_busy(&ctx->saves),
                            atomic_load(&ctx->saves.has_begun)
                                || atomic_load(&ctx->publisher.longest_save_s) > 0};
    return save_schedule_is_near(schedule, moment)
               ? bits[save_schedule_decide(schedule, moment, experience_so_far(ctx, now))]
               : 0;
}

static bool is_limit_near(train_context_t *ctx, double now)
{
    stopping_t *stopping = &ctx->stopping;
    const saves_t *saves = &ctx->saves;
    /* The next chance to stop is about as far off as the last one was. */
    double gap_s = stopping->last_poll > 0 ? now - stopping->last_poll : 0;
    stopping->longest_gap_s = MAX(stopping->longest_gap_s, gap_s);
    stopping->last_poll = now;
    save_costs_t costs = {atomic_load(&ctx->publisher.longest_save_s),
                          saves_are_busy(saves) ? now - saves->latest.began : -1,
                          ctx->training.share ? ctx->training.share->bytes : 0};
    double margin_s =
        stop_margin_s(stopping->least_margin_s, stopping->limit - stopping->began, costs);
    return now + stopping->longest_gap_s + margin_s >= stopping->limit;
}

/* With no limit and no interval, only a poll for the state has any reason to read the clock. */
static unsigned timers_due(train_context_t *ctx, bool is_for_state)
{
    const stopping_t *stopping = &ctx->stopping;
    bool has_limit = isfinite(stopping->limit);
    if (!has_limit && stopping->schedule.every_s == 0
        && !(is_for_state && stopping->schedule.saves_interim))
        return 0;
    double now = clock_now();
    return (has_limit && is_limit_near(ctx, now) ? 1U << TRAIN_STOP_TIME_LIMIT : 0)
           | saves_due(ctx, now);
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
static unsigned poll_ranks(train_context_t *ctx, unsigned own, bool is_for_state)
{
    shared_status_t *shared = ctx->shared;
    if (!atomic_load_explicit(&shared->polls, memory_order_relaxed)) {
        signals_catch_stops();
        atomic_store(&shared->polls, true);
    }
    unsigned bits = own | timers_due(ctx, is_for_state);
    if (atomic_load_explicit(&shared->stop_signal, memory_order_relaxed))
        bits |= 1U << TRAIN_STOP_SIGNAL;
    if (atomic_load_explicit(&ctx->stopping.pending.stop, memory_order_relaxed))
        bits |= 1U << TRAIN_STOP_REQUEST;
    if (atomic_load_explicit(&ctx->stopping.pending.checkpoint, memory_order_relaxed))
        bits |= CHECKPOINT_DUE;
    if (atomic_load(&ctx->saves.must_retake))
        bits |= ctx->saves.latest.manifest.is_interim ? INTERIM_DUE : CHECKPOINT_DUE;
    bits |=
        decision_bit(ctx) | (reports_so_far(ctx) >= ctx->stopping.next_decision ? DECISION_DUE : 0);
    if (atomic_load_explicit(&ctx->guard.has_data_steps, memory_order_relaxed))
        bits |= HAS_DATA_STEPS;
    train_status_t status = comm_combine_bits(&bits);
    if (bits & HAS_DATA_STEPS)
        atomic_store_explicit(&ctx->guard.has_data_steps, true, memory_order_relaxed);
    if (status == TRAIN_OK && bits & DECISION_DUE)
        status = await_decision(ctx, &bits);
    if (status != TRAIN_OK)
        error_report(status);
    if (bits & REASON_BITS && !atomic_load(&ctx->stopping.reason))
        atomic_store(&ctx->stopping.reason, __builtin_ctz(bits));
    return bits;
}

/* A program that left its loop now would never make the next try. */
static bool is_retry_due(const train_context_t *ctx)
{
    return atomic_load_explicit(&ctx->stopping.retry_step, memory_order_relaxed)
           == atomic_load_explicit(&ctx->recorder.step, memory_order_relaxed);
}

static train_stop_reason_t tell_reason(const train_context_t *ctx)
{
    int reason = atomic_load(&ctx->stopping.reason);
    if (reason && atomic_load(&ctx->state) < CONTEXT_FORKED
        && atomic_exchange(&ctx->shared->stop_reason, reason) != reason)
        shared_status_notify(ctx->shared);
    return (train_stop_reason_t)reason;
}

train_stop_reason_t stopping_tell_reason(const train_context_t *ctx)
{
    return is_retry_due(ctx) ? TRAIN_STOP_NONE : tell_reason(ctx);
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
    unsigned bits = poll_ranks(
        ctx, (stepped ? STEPPED_SINCE_CHECKPOINT_POLL : 0) | (is_retry_due(ctx) ? RETRY_DUE : 0),
        false);
    stopping->checkpoint_poll_step = -1;
    if (bits & RETRY_DUE)
        return false;
    /* The program has just been told not to save. If it stopped now it might lose its work, so the
     * news waits for the next step's train_should_checkpoint. */
    if (!known
        && !(
            bits
            & (STEPPED_SINCE_CHECKPOINT_POLL | 1U << TRAIN_STOP_SWEEP | 1U << TRAIN_STOP_COMPLETE)))
        return false;
    if (tell_reason(ctx) == TRAIN_STOP_NONE)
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

static unsigned date_bit(train_context_t *ctx, int64_t next_step)
{
    const stopping_t *stopping = &ctx->stopping;
    bool needs_time = stopping->schedule.milestones.seconds > 0;
    trial_point_t now = {next_step, needs_time ? stopwatch_training_s(&ctx->stopwatch) : 0};
    return save_schedule_has_date(&stopping->schedule, stopping->last_point, now) ? CHECKPOINT_DUE
                                                                                  : 0;
}

void stopping_note_save(train_context_t *ctx, int64_t next_step)
{
    ctx->snapshots.needs_interim_save = false;
    ctx->stopping.last_checkpoint = clock_now();
    ctx->stopping.last_point = (trial_point_t){next_step, stopwatch_training_s(&ctx->stopwatch)};
}

/* *own becomes the bits of all ranks. */
static save_due_t poll_for_save(train_context_t *ctx, unsigned *own, bool is_for_state)
{
    stopping_t *stopping = &ctx->stopping;
    audit_storage(ctx);
    /* The stop has been kept from one whose save failed. */
    bool is_heeded = stopping_is_heeded(ctx) || atomic_load(&stopping->retry_step) >= 0;
    atomic_store_explicit(&stopping->retry_step, -1, memory_order_relaxed);
    unsigned bits = *own = poll_ranks(ctx,
                                      *own | (stopping->is_save_asked ? 0 : SAVE_NOT_ASKED)
                                          | (is_heeded ? STOP_IS_HEEDED : 0),
                                      is_for_state);
    if (stopping->saves_asked && !(bits & STOP_IS_HEEDED))
        warn_of_unheeded_stop(ctx);
    bool for_stop = atomic_load(&stopping->reason) && bits & SAVE_NOT_ASKED;
    if (for_stop) {
        stopping->is_save_asked = true;
        stopping->saves_asked++;
        stopping->save_asked_step = recorder_position(&ctx->recorder).step;
    }
    /* We cannot tell which save of its own files a program makes only because it was asked to. */
    save_due_t due = for_stop || bits & CHECKPOINT_DUE || (!is_for_state && bits & MEASURE_DUE)
                         ? DUE_CHECKPOINT
                     : bits & HAS_TENSORS && bits & (INTERIM_DUE | MEASURE_DUE) ? DUE_INTERIM
                                                                                : DUE_NOTHING;
    atomic_store_explicit(&stopping->pending.polls_for_checkpoint, true, memory_order_relaxed);
    stopping->checkpoint_poll_step = due ? -1 : recorder_position(&ctx->recorder).step;
    return due;
}

bool stopping_poll_for_checkpoint(train_context_t *ctx)
{
    int64_t step = recorder_position(&ctx->recorder).step;
    return poll_for_save(ctx, &(unsigned){date_bit(ctx, step + (step < INT64_MAX))}, false);
}

save_due_t stopping_poll_for_state_save(train_context_t *ctx, int64_t next_step,
                                        unsigned *snapshot_bits)
{
    atomic_store_explicit(&ctx->stopping.pending.polls_for_stop, true, memory_order_relaxed);
    if (atomic_load_explicit(&ctx->shared->stop_reason, memory_order_relaxed))
        note_stop_said(ctx);
    /* A checkpoint of nothing would have a resume skip the steps before it. */
    bool has_tensors = atomic_load_explicit(&ctx->training.has_tensors, memory_order_relaxed);
    *snapshot_bits |= (has_tensors ? HAS_TENSORS : 0) | date_bit(ctx, next_step)
                      | (ctx->snapshots.needs_interim_save ? INTERIM_DUE : 0);
    return poll_for_save(ctx, snapshot_bits, true);
}

bool stopping_take_retry(train_context_t *ctx)
{
    stopping_t *stopping = &ctx->stopping;
    train_status_t status = ctx->saves.outcome.status;
    if (!atomic_load(&stopping->reason))
        return false;
    stopping->is_save_asked = true;
    atomic_store(&stopping->retry_step, -1);
    if ((status != TRAIN_ERR_IO && status != TRAIN_ERR_MEMORY)
        || stopping->saves_asked >= MOST_SAVES_FOR_A_STOP)
        return false;
    stopping->saves_asked++;
    clock_sleep(RETRY_PAUSE_S);
    return true;
}

void stopping_note_failed_save(train_context_t *ctx)
{
    stopping_t *stopping = &ctx->stopping;
    if (stopping->saves_asked >= MOST_SAVES_FOR_A_STOP)
        return;
    if (stopping->is_save_asked && !stopping->has_said_stop)
        atomic_store(&stopping->retry_step, recorder_position(&ctx->recorder).step);
    stopping->is_save_asked = false;
}

bool stopping_is_in_grace_period(void *data)
{
    train_context_t *ctx = data;
    int reason = atomic_load(&ctx->stopping.reason);
    return reason == TRAIN_STOP_SIGNAL || reason == TRAIN_STOP_TIME_LIMIT
           || atomic_load(&ctx->shared->stop_signal);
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
    if (!context_is(ctx, CONTEXT_RUNNING)
        || !(stopping->schedule.every_s > 0 || stopping->schedule.every_steps)
        || atomic_load(&stopping->pending.polls_for_checkpoint))
        return;
    /* Early too, since a job that is killed never gets to its end. */
    double patience_s = MAX(2 * stopping->schedule.every_s, 60);
    if (!at_end && clock_now() - stopping->began < patience_s)
        return;
    if (!atomic_exchange(&stopping->warned_of_no_polls, true))
        say("--checkpoint-every has no effect: the program has not called train_should_checkpoint "
            "or train_state_save_if_due");
}
