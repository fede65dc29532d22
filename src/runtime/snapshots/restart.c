/* What becomes of earlier attempts' snapshots at a start. */
#include "comm/comm.h"
#include "runtime/context.h"

static train_status_t recover(train_context_t *ctx, const trial_t *trial, const char *directory)
{
    snapshots_t *snapshots = &ctx->snapshots;
    recovery_t recovery = {&ctx->team,
                           ctx->layout.local_rank,
                           ctx->layout.local_size,
                           directory,
                           ctx->storage.trial_dir,
                           trial ? &trial->record : NULL,
                           .may_stay_in_memory =
                               snapshots->is_on
                               && text_equals(directory, snapshots->place.directory.text),
                           .heeds_failures = true};
    return snapshots_recover(&recovery, &snapshots->recovered);
}

static train_status_t tell_root(train_context_t *ctx, trial_t *trial)
{
    const recovered_t *recovered = &ctx->snapshots.recovered;
    bool is_in_memory = *recovered->in_memory.text;
    store_skip_numbers(&ctx->publisher.store, recovered->root_seal.next_number);
    if (!is_in_memory)
        TRY(string_assign(&trial->record.snapshots_in, NULL));
    if (!recovered->generation.ranks)
        return TRAIN_OK;
    if (!is_in_memory)
        say("the snapshot of step %" PRId64 " has been written to the storage",
            recovered->generation.next_step);
    TRY(string_assign(&record_last_attempt(&trial->record)->snapshot,
                      generation_id(&recovered->generation).text));
    return string_assign(&ctx->origin.candidates.snapshot,
                         is_in_memory ? recovered->in_memory.text : NULL);
}

train_status_t snapshots_begin(train_context_t *ctx, trial_t *trial)
{
    snapshots_t *snapshots = &ctx->snapshots;
    const start_facts_t *facts = &ctx->facts;
    const char *trial_dir = ctx->storage.trial_dir;
    bool leads_host = ctx->layout.local_rank == 0;
    snapshots->is_on = ctx->launch.local_storage;
    snapshots->whole_slot = snapshots->whole_copy_slot = snapshots->saving_slot = -1;
    snapshots->taking.slot = -1;
    if (snapshots->is_on)
        snapshots->place = (snapshot_place_t){
            snapshot_directory(ctx->launch.local_storage, trial_dir, facts->trial->id),
            .trial_dir = trial_dir};
    if (facts->snapshots_in) {
        path_t earlier = snapshot_directory(facts->snapshots_in, trial_dir, facts->trial->id);
        TRY(recover(ctx, trial, earlier.text));
        if (leads_host && !*snapshots->recovered.in_memory.text)
            snapshot_directory_remove(earlier.text);
        TRY(comm_agree(trial ? tell_root(ctx, trial) : TRAIN_OK));
    }
    if (*snapshots->recovered.in_memory.text) {
        snapshots->whole_slot = snapshots->recovered.generation.slot;
        snapshots->whole_copy_slot = snapshots->recovered.generation.copy_slot;
    } else if (snapshots->is_on && leads_host) {
        snapshot_directory_remove(snapshots->place.directory.text);
    }
    if (snapshots->is_on && leads_host)
        snapshot_directory_clear_others(snapshots->place.directory.text, false);
    return TRAIN_OK;
}

void snapshots_leave_for_storage(train_context_t *ctx, const char *why)
{
    if (!context_is(ctx, CONTEXT_RUNNING))
        return;
    atomic_store(&ctx->shared->needs_storage, true);
    shared_status_fail(ctx->shared,
                       path_format("this run started from a snapshot, but %s", why).text);
    context_die(ctx, DRIVER_BACKGROUND, EXIT_FAILURE, 0);
    if (ftrylockfile(stdout) == 0)
        fflush(stdout);
    _exit(EXIT_FAILURE);
}
