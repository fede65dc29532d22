/* The part of a snapshot that takes place in the program's call. */
#include "comm/comm.h"
#include "runtime/context.h"
#include "store/policy/snapshot_schedule.h"

/* How long a snapshot that falls on a count of steps waits for the rows of the one before. */
#define ROWS_PATIENCE_S 5.0

static interval_t interval_of(const train_context_t *ctx)
{
    return ctx->settings.snapshot_every;
}

static double find_next_time(const train_context_t *ctx)
{
    const snapshots_t *snapshots = &ctx->snapshots;
    const taking_t *taking = &snapshots->taking;
    return taking->began
           + snapshot_interval_s(interval_of(ctx), taking->cost_s, snapshots->last_cost_s);
}

static bool is_due(const train_context_t *ctx, int64_t next_step)
{
    const snapshots_t *snapshots = &ctx->snapshots;
    int64_t last_step = snapshots->count ? snapshots->last_step : ctx->origin.first_step;
    if (!atomic_load(&ctx->resume.has_restored) || next_step <= last_step)
        return false;
    if (interval_of(ctx).steps)
        return interval_falls_between(interval_of(ctx), (trial_point_t){last_step, 0},
                                      (trial_point_t){next_step, 0});
    return keeper_is_in(snapshots, KEEPER_IDLE) && clock_now() >= find_next_time(ctx);
}

static bool is_held_up(train_context_t *ctx)
{
    const taking_t *taking = &ctx->snapshots.taking;
    return !context_is(ctx, CONTEXT_RUNNING)
           || (keeper_is_in(&ctx->snapshots, KEEPER_AWAITING_ROWS)
               && (!position_before(taking->rows_end, recorder_position(&ctx->recorder))
                   || clock_now() > atomic_load(&taking->awaits_rows_since) + ROWS_PATIENCE_S));
}

static unsigned own_bits(train_context_t *ctx, int64_t next_step)
{
    const snapshots_t *snapshots = &ctx->snapshots;
    keeper_help(ctx);
    unsigned bits = (is_due(ctx, next_step) ? 0 : SNAPSHOT_TOO_SOON)
                    | (atomic_load(&ctx->training.has_tensors) ? SNAPSHOT_HAS_TENSORS : 0)
                    | (saves_need_their_copy(&ctx->saves) ? SNAPSHOT_SAVER_BUSY : 0);
    if (!keeper_is_in(snapshots, KEEPER_IDLE))
        return bits | SNAPSHOT_BUSY | (is_held_up(ctx) ? SNAPSHOT_HELD_UP : 0);
    bool must_end = snapshots->failure.status != TRAIN_OK || atomic_load(&snapshots->is_unwanted);
    return bits | (snapshots->taking.outcome.status == TRAIN_OK ? 0 : SNAPSHOT_NOT_WHOLE)
           | (must_end ? SNAPSHOT_MUST_END : 0);
}

unsigned snapshots_poll_bits(train_context_t *ctx, int64_t next_step)
{
    snapshots_t *snapshots = &ctx->snapshots;
    if (!snapshots->is_on) {
        if (UNLIKELY(snapshots->is_prepared) && !saves_need_their_copy(&ctx->saves)) {
            snapshots_unmap_all(snapshots);
            snapshots->is_prepared = false;
        }
        return 0;
    }
    if (UNLIKELY(!snapshots->is_prepared && snapshots->taking.began == 0))
        snapshots->taking.began = clock_now();
    bool has_fenced = atomic_exchange(&snapshots->has_fenced, false);
    snapshots->fenced_steps = has_fenced ? MIN(snapshots->fenced_steps + 1, INT32_MAX - 1) : 0;
    return own_bits(ctx, next_step);
}

static bool is_wanted(unsigned bits)
{
    return bits & SNAPSHOT_HAS_TENSORS && !(bits & SNAPSHOT_TOO_SOON);
}

bool snapshots_need_turn(const train_context_t *ctx, unsigned bits)
{
    return is_wanted(bits) && !(bits & SNAPSHOT_HELD_UP)
           && (!(bits & SNAPSHOT_BUSY) || interval_of(ctx).steps);
}

/* No rank may wait by itself: its keeper may need one that has gone on. */
static train_status_t await_keepers(train_context_t *ctx, int64_t next_step, unsigned *bits)
{
    for (waiter_t waiter = {0}; *bits & SNAPSHOT_BUSY && !(*bits & SNAPSHOT_HELD_UP);) {
        waiter_pause(&waiter);
        *bits = own_bits(ctx, next_step);
        TRY(comm_combine_bits(bits));
    }
    return TRAIN_OK;
}

/* After a failure that the ranks agree on, with every keeper idle. The last whole snapshot stays,
 * unless it is its room that is needed, or the program could not start from it. */
static void end_snapshots(train_context_t *ctx, train_status_t status)
{
    snapshots_t *snapshots = &ctx->snapshots;
    snapshots->is_on = false;
    if (ctx->layout.rank == 0 && context_is(ctx, CONTEXT_RUNNING) && !atomic_load(&ctx->given_up_in)
        && !atomic_load(&ctx->guard.has_tripped))
        say("training goes on without snapshots: %s", train_last_error());
    if (status != TRAIN_ERR_MEMORY && status != TRAIN_ERR_REJECTED)
        return;
    snapshots->needs_interim_save = status == TRAIN_ERR_MEMORY && snapshots->whole_slot >= 0;
    if (ctx->layout.local_rank == 0)
        snapshot_directory_remove(snapshots->place.directory.text);
}

static train_status_t own_reason_to_end(const snapshots_t *snapshots)
{
    if (atomic_load(&snapshots->is_unwanted))
        return FAIL(TRAIN_ERR_REJECTED,
                    "the program saves files of its own, or asks for a checkpoint's directory, as "
                    "train_get_storage does. train_get_trial_dir does not");
    return error_restore(&snapshots->failure);
}

static train_status_t report_doubt(train_context_t *ctx)
{
    snapshots_t *snapshots = &ctx->snapshots;
    const taking_t *taking = &snapshots->taking;
    bool has_nans = taking->outcome.status == TRAIN_ERR_REJECTED;
    train_status_t status = comm_agree(has_nans ? error_restore(&taking->outcome) : TRAIN_OK);
    if (status == TRAIN_ERR_REJECTED && !snapshots->has_reported_doubt && ctx->layout.rank == 0)
        say("snapshots from step %" PRId64 " on are not kept: %s", snapshots->last_step,
            train_last_error());
    snapshots->has_reported_doubt |= status == TRAIN_ERR_REJECTED;
    return status == TRAIN_ERR_REJECTED ? TRAIN_OK : status;
}

/* Once every keeper is idle: is the latest snapshot whole everywhere? */
static train_status_t settle(train_context_t *ctx, unsigned bits)
{
    snapshots_t *snapshots = &ctx->snapshots;
    taking_t *taking = &snapshots->taking;
    int slot = taking->slot;
    taking->slot = -1;
    int64_t tally = taking->seal.tally;
    if (slot >= 0 && bits & SNAPSHOT_NOT_WHOLE) {
        TRY(report_doubt(ctx));
    } else if (slot >= 0) {
        TRY(taking->has_tally ? comm_allreduce(&tally, 1, ELEMENT_INT64, TRAIN_REDUCE_SUM)
                              : TRAIN_OK);
        bool is_whole = !taking->has_tally || is_tally_even((uint64_t)tally);
        ctx->training.replicas.are_in_doubt |= !is_whole;
        snapshots->whole_slot = is_whole ? slot : snapshots->whole_slot;
        snapshots->whole_copy_slot = is_whole ? taking->copy_slot : snapshots->whole_copy_slot;
        snapshots->has_reported_doubt = false;
    }
    return bits & SNAPSHOT_MUST_END ? comm_agree(own_reason_to_end(snapshots)) : TRAIN_OK;
}

static int find_free_slot(const snapshots_t *snapshots, bool is_saver_busy)
{
    int slot = 0;
    while (slot == snapshots->whole_slot || slot == snapshots->taking.slot
           || (is_saver_busy && slot == snapshots->saving_slot))
        slot++;
    return slot;
}

static void use_share(taking_t *taking, share_t *share)
{
    share_let_go(&taking->capture.share);
    taking->capture.share = share_use(share);
}

/* Not before a step has been taken, so that the program's own need of memory is known. */
static train_status_t prepare(train_context_t *ctx)
{
    snapshots_t *snapshots = &ctx->snapshots;
    use_share(&snapshots->taking, ctx->training.share);
    if (!saves_need_their_copy(&ctx->saves))
        staging_resize(&ctx->training.staging, 0);
    TRY(snapshots_plan_room(ctx));
    train_status_t status = keeper_start(ctx);
    if (status == TRAIN_OK && ctx->layout.rank == 0)
        status = loop_tell_writer(&ctx->loop,
                                  json_pack("{ss}", NOTE_SNAPSHOTS, ctx->launch.local_storage));
    TRY(comm_agree(status));
    condition_signal(&ctx->shared->wake_service);
    snapshots->is_prepared = true;
    keeper_enter(snapshots, KEEPER_MAPPING);
    return TRAIN_OK;
}

static train_status_t empty_copy_slots(train_context_t *ctx, int index)
{
    snapshots_t *snapshots = &ctx->snapshots;
    for (size_t i = 0; i < snapshots->partners.wards.count; i++) {
        ward_t *ward = &snapshots->partners.wards.all[i];
        slot_t *slot = snapshots_copy_slot(snapshots, i, index);
        TRY(snapshots_empty_slot(ctx, slot, ward->bytes));
        ward->memory = slot->memory;
    }
    return TRAIN_OK;
}

/* The last position whose rows it goes with. A program that has no steps has none to wait for. */
static position_t find_rows_end(train_context_t *ctx, int64_t next_step)
{
    position_t now = recorder_position(&ctx->recorder);
    if (!atomic_load(&ctx->recorder.stepped) && !atomic_load(&ctx->recorder.reports))
        return (position_t){-1, 0};
    return now.step < next_step ? now : (position_t){next_step - 1, INT64_MAX - 1};
}

static train_status_t describe_as_root(train_context_t *ctx, const checkpoint_save_t *save)
{
    taking_t *taking = &ctx->snapshots.taking;
    taking->manifest = (manifest_t){.next_step = save->manifest.next_step,
                                    .step = save->manifest.step,
                                    .world_size = ctx->layout.size,
                                    .training_s = stopwatch_training_s(&ctx->stopwatch),
                                    .restore_verifies = save->manifest.restore_verifies};
    taking->seal.next_number = atomic_load(&ctx->publisher.store.next_number);
    if (!atomic_load(&ctx->publisher.has_published)
        && !strings_add_all(&taking->seal.unread, ctx->audit.unrestored.all))
        return FAIL_MEMORY();
    taking->mark++;
    return loop_tell_writer(&ctx->loop,
                            json_pack("{s[II]}", NOTE_MARK, (json_int_t)taking->rows_end.step,
                                      (json_int_t)taking->rows_end.part));
}

static train_status_t describe(train_context_t *ctx, const checkpoint_save_t *save)
{
    snapshots_t *snapshots = &ctx->snapshots;
    taking_t *taking = &snapshots->taking;
    share_let_go(&taking->capture.share);
    taking->capture = (capture_t){share_use(save->capture.share),
                                  save->capture.staged,
                                  save->capture.staging_bytes,
                                  save->capture.heeds_fences,
                                  save->capture.compares,
                                  .go_on = saver_go_on,
                                  .data = ctx};
    snapshot_seal_clear(&taking->seal);
    manifest_clear(&taking->manifest);
    buffer_clear(&taking->seal_text);
    taking->seal = (snapshot_seal_t){.serial = ++snapshots->count,
                                     .next_step = snapshots->last_step = save->manifest.next_step,
                                     .rank = ctx->layout.rank,
                                     .ranks = ctx->layout.size};
    taking->copy_slot = snapshots->whole_copy_slot == 0;
    taking->has_tally =
        save->heeds_fences && !save->knows_replicas && ctx->training.replicas.are_compared_late;
    taking->has_begun_exchange = false;
    taking->rows_end = find_rows_end(ctx, save->manifest.next_step);
    TRY(string_assign(&taking->seal.attempt, ctx->facts.attempt_id));
    TRY(snapshots_watch_room(ctx));
    TRY(empty_copy_slots(ctx, taking->copy_slot));
    return ctx->layout.rank == 0 ? describe_as_root(ctx, save) : TRAIN_OK;
}

/* Collective, and agrees on its outcome. */
static train_status_t hand_to_keeper(train_context_t *ctx, const checkpoint_save_t *save,
                                     train_status_t status)
{
    snapshots_t *snapshots = &ctx->snapshots;
    taking_t *taking = &snapshots->taking;
    saved_error_t own = status == TRAIN_OK ? save->slot_failure : error_save(status);
    TRY(partners_tell_size(&snapshots->partners, share_file_bytes(ctx->training.share)));
    TRY(comm_agree(own.status == TRAIN_OK ? describe(ctx, save) : error_restore(&own)));
    taking->slot = save->slot;
    snapshots->last_cost_s = taking->cost_s;
    taking->began = save->began;
    taking->cost_s = clock_now() - save->began;
    keeper_enter(snapshots, save->is_only_snapshot ? KEEPER_COPYING : KEEPER_AWAITING_SAVER);
    return TRAIN_OK;
}

static train_status_t take(train_context_t *ctx, checkpoint_save_t *save, unsigned bits)
{
    snapshots_t *snapshots = &ctx->snapshots;
    int64_t next_step = save->manifest.next_step;
    TRY(await_keepers(ctx, next_step, &bits));
    if (bits & SNAPSHOT_BUSY)
        return TRAIN_OK;
    TRY(settle(ctx, bits));
    save->began = clock_now();
    TRY(saves_begin(ctx, save, TRAIN_OK));
    if (!snapshots->is_prepared) {
        TRY(prepare(ctx));
        return interval_of(ctx).steps ? take(ctx, save, SNAPSHOT_BUSY) : TRAIN_OK;
    }
    if (!saves_need_their_copy(&ctx->saves))
        staging_resize(&ctx->training.staging, 0);
    save->has_slot = true;
    save->slot = find_free_slot(snapshots, bits & SNAPSHOT_SAVER_BUSY);
    atomic_store(&ctx->training.may_have_changed, true);
    return hand_to_keeper(ctx, save, saves_copy(ctx, save));
}

void snapshots_take_turn(train_context_t *ctx, int64_t next_step, unsigned bits)
{
    checkpoint_save_t save = {
        .manifest.next_step = next_step, .has_only_state = true, .is_only_snapshot = true};
    double began = clock_now();
    stopwatch_begin_saving(&ctx->stopwatch);
    train_status_t status = take(ctx, &save, bits);
    if (status != TRAIN_OK)
        end_snapshots(ctx, status);
    share_let_go(&save.capture.share);
    stopwatch_count_snapshot(&ctx->stopwatch, clock_now() - began);
    stopwatch_end_saving(&ctx->stopwatch);
}

static train_status_t offer_slot(train_context_t *ctx, checkpoint_save_t *save)
{
    snapshots_t *snapshots = &ctx->snapshots;
    unsigned bits = own_bits(ctx, save->manifest.next_step);
    TRY(comm_combine_bits(&bits));
    if (is_wanted(bits) && interval_of(ctx).steps)
        TRY(await_keepers(ctx, save->manifest.next_step, &bits));
    save->serves_as_snapshot = !(bits & SNAPSHOT_BUSY);
    TRY(save->serves_as_snapshot ? settle(ctx, bits) : TRAIN_OK);
    /* Until the first is taken, the keepers may still be mapping the slots. */
    save->has_slot = save->serves_as_snapshot || snapshots->count;
    snapshots->saving_slot = save->slot = save->has_slot ? find_free_slot(snapshots, false) : -1;
    return TRAIN_OK;
}

void snapshots_offer_slot(train_context_t *ctx, checkpoint_save_t *save)
{
    if (!ctx->snapshots.is_on || !ctx->snapshots.is_prepared || !save->is_in_background)
        return;
    train_status_t status = offer_slot(ctx, save);
    if (status == TRAIN_OK)
        return;
    save->serves_as_snapshot = false;
    end_snapshots(ctx, status);
}

void snapshots_follow_copy(train_context_t *ctx, checkpoint_save_t *save, train_status_t status)
{
    if (!save->serves_as_snapshot || (status = hand_to_keeper(ctx, save, status)) == TRAIN_OK)
        return;
    save->serves_as_snapshot = false;
    end_snapshots(ctx, status);
}
