/* What becomes of the snapshots when the program ends. Any that are left are for trainrun. */
#include "runtime/context.h"

static bool has_saved_since(const train_context_t *ctx)
{
    const checkpoint_save_t *latest = &ctx->saves.latest;
    int64_t step = ctx->snapshots.count ? ctx->snapshots.last_step : ctx->origin.first_step;
    return ctx->saves.has_handed_over && !saves_are_busy(&ctx->saves)
           && latest->outcome.status == TRAIN_OK && latest->manifest.next_step >= step;
}

bool snapshots_wind_up(train_context_t *ctx)
{
    snapshots_t *snapshots = &ctx->snapshots;
    if (!ctx->launch.local_storage)
        return false;
    atomic_store(&snapshots->is_ending, true);
    condition_signal(&ctx->writer_changed);
    keeper_await(snapshots, KEEPER_MAPPING, KEEPER_AWAITING_ROWS);
    bool has_finished =
        stopping_final_status(ctx) == TRIAL_FINISHED && ctx->saves.outcome.status == TRAIN_OK;
    bool are_needless =
        !atomic_load(&ctx->shared->has_failed) && (has_finished || has_saved_since(ctx));
    if (are_needless && ctx->layout.rank == 0)
        error_report(loop_tell_writer(&ctx->loop, json_pack("{sb}", NOTE_SNAPSHOTS, false)));
    return are_needless;
}

void snapshots_close(train_context_t *ctx, bool has_ended_well, bool are_needless)
{
    snapshots_t *snapshots = &ctx->snapshots;
    /* Every rank has come this far, so each takes its part in an exchange that is under way. */
    for (waiter_t waiter = {0}; has_ended_well && !keeper_is_in(snapshots, KEEPER_IDLE)
                                && !atomic_load(&ctx->shared->drain_requested);
         waiter_pause(&waiter))
        keeper_help(ctx);
    keeper_stop(snapshots);
    if (!has_ended_well)
        return;
    if (are_needless && ctx->layout.local_rank == 0)
        snapshot_directory_remove(snapshots->place.directory.text);
    if (!atomic_load(&ctx->shared->drain_requested))
        snapshots_unmap_all(snapshots);
}
