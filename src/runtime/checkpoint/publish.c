/* Rank 0 turns the ranks' files into a checkpoint, and deletes those that it makes needless. */
#include "runtime/context.h"
#include "store/checkpoint/holds.h"
#include "store/file_names.h"

static train_status_t add_state_files(const train_context_t *ctx, checkpoint_save_t *save,
                                      const file_seal_t *seals)
{
    for (int rank = 0; rank < ctx->layout.size; rank++) {
        path_t name = path_format(STATE_FILE_FORMAT, rank, ctx->layout.size);
        /* Its host may have a directory of its own at the same path. */
        if (!path_exists(path_join(save->scratch_dir.text, name.text).text))
            return storage_is_not_shared(ctx, path_format("rank %d", rank).text);
        const file_seal_t *seal = &seals[rank];
        TRY(manifest_add_file(
            &save->manifest,
            &(manifest_file_t){NULL, name.text, seal->size, seal->crc32c, seal->header_crc32c}));
    }
    return TRAIN_OK;
}

static bool has_all_tensors_of(const checkpoint_save_t *save, const char *path,
                               const manifest_t *manifest)
{
    inventory_auto_t old = {0}, new = {0};
    if (inventory_load(path, manifest, &old) != TRAIN_OK
        || inventory_load(save->scratch_dir.text, &save->manifest, &new) != TRAIN_OK)
        return false;
    for (const stored_tensor_t *tensor = old.tensors;
         tensor && tensor < old.tensors + old.count.tensors; tensor++)
        /* Another count of ranks has not restored a per-rank tensor. */
        if (!inventory_find(&new, inventory_text(&old, tensor->name))
            || (tensor->is_per_rank && manifest->world_size != save->manifest.world_size))
            return false;
    return true;
}

/* The newest checkpoint gives way if it is of the same step, and has nothing that this one lacks:
 * no other tensors, no files of the program's, and no claim to be spared by retention. */
static bool find_replaced(const train_context_t *ctx, checkpoint_save_t *save, path_t *name)
{
    const char *trial_dir = ctx->storage.trial_dir;
    strings_auto_t names = {0};
    manifest_auto_t manifest = {0};
    record_auto_t record = {0};
    if (checkpoint_list(trial_dir, &names) != TRAIN_OK || !names.count)
        return false;
    *name = path_format("%s", names.all[names.count - 1]);
    path_t path = path_join(trial_dir, name->text);
    if (manifest_load(path.text, &manifest) != TRAIN_OK
        || manifest.next_step != save->manifest.next_step || !manifest.files.count
        || (ctx->guard.count && manifest.step != save->manifest.step) /* that may yet diverge */
        || manifest_count_state_files(&manifest) != manifest.files.count
        || record_load(trial_dir, &record) != TRAIN_OK
        || checkpoint_number(name->text) < record.protected_checkpoints
        || !has_all_tensors_of(save, path.text, &manifest))
        return false;
    save->manifest.since_step = manifest.since_step;
    return true;
}

/* Only where trainrun has its lock beside ours, or nobody would release the hold. */
static train_status_t hold_for_hook(train_context_t *ctx, const char *name)
{
    const char *trial_dir = ctx->storage.trial_dir;
    strings_auto_t locks = {0};
    TRY(directory_list(trial_dir, LOCK_PREFIX, &locks));
    if (locks.count > 1 || clock_now() < ctx->retention.trainrun_due)
        return hold_place(trial_dir, name);
    say("--on-checkpoint has no effect: trainrun does not see the trial that rank 0 writes on %s",
        ctx->resources.host);
    ctx->retention.places_holds = false;
    return TRAIN_OK;
}

static train_status_t publish(train_context_t *ctx, checkpoint_save_t *save,
                              const file_seal_t *seals)
{
    const char *trial_dir = ctx->storage.trial_dir;
    manifest_t *manifest = &save->manifest;
    TRY(guard_allow_checkpoint(&ctx->guard, manifest->step));
    TRY(save->has_state ? add_state_files(ctx, save, seals) : TRAIN_OK);
    manifest->since_step = ctx->retention.since_step;
    manifest->world_size = ctx->layout.size;
    manifest->created = clock_unix();
    manifest->finite_step = atomic_load(&ctx->guard.finite_step);
    path_t replaced;
    bool replaces = save->has_only_state && find_replaced(ctx, save, &replaced);
    if (ctx->retention.places_holds && hold_for_hook(ctx, save->name.text) != TRAIN_OK)
        say("--on-checkpoint will not run for %s: %s", save->name.text, train_last_error());
    TRY(checkpoint_publish(save->scratch_dir.text, manifest,
                           path_join(trial_dir, save->name.text).text));
    ctx->retention.since_step = manifest->step + 1;
    if (replaces)
        error_report(checkpoint_discard(trial_dir, replaced.text));
    error_report(retention_apply(&ctx->retention, trial_dir, false));
    return TRAIN_OK;
}

train_status_t save_publish(train_context_t *ctx, checkpoint_save_t *save, const file_seal_t *seals)
{
    pthread_mutex_lock(&ctx->guard.checkpoints);
    train_status_t status = publish(ctx, save, seals);
    pthread_mutex_unlock(&ctx->guard.checkpoints);
    return status;
}
