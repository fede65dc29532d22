/* Rank 0 turns the ranks' files into a checkpoint, and deletes those that it makes needless. */
#include "runtime/context.h"
#include "store/checkpoint/holds.h"
#include "store/checkpoint/marks.h"
#include "store/file_names.h"

static train_status_t add_state_files(const train_context_t *ctx, checkpoint_save_t *save)
{
    for (int rank = 0; rank < ctx->layout.size; rank++) {
        path_t name = path_format(STATE_FILE_FORMAT, rank, ctx->layout.size);
        /* Its host may have a directory of its own at the same path. */
        if (!path_exists(path_join(save->scratch_dir.text, name.text).text))
            return storage_is_not_shared(ctx, path_format("rank %d", rank).text);
        const file_seal_t *seal = &ctx->vote.seals[rank];
        TRY(manifest_add_file(
            &save->manifest,
            &(manifest_file_t){NULL, name.text, seal->size, seal->crc32c, seal->header_crc32c}));
    }
    const buffer_t *names = &ctx->vote.vote.nan_names;
    bool is_whole =
        !names->failed && strings_add_packed(&save->manifest.nan_tensors, names->data, names->size);
    strings_sort_unique(&save->manifest.nan_tensors);
    return is_whole ? TRAIN_OK : FAIL_MEMORY();
}

static train_status_t find_last_before(const train_context_t *ctx, const strings_t *names,
                                       bad_loss_t *loss)
{
    const mark_t *known = marks_find_loss(&ctx->saves.previous, loss->name, loss->since_step);
    loss->last_before = known ? known->checkpoint : -1;
    for (size_t i = names->count; !known && loss->last_before < 0 && i-- > 0;) {
        manifest_auto_t manifest = {0};
        train_status_t status =
            manifest_load(path_join(ctx->storage.trial_dir, names->all[i]).text, &manifest);
        /* One that is damaged, or that has just gone, is none to keep. */
        TRY(status == TRAIN_ERR_FORMAT ? TRAIN_OK : status);
        if (status == TRAIN_OK && manifest.next_step <= loss->since_step)
            loss->last_before = checkpoint_number(names->all[i]);
    }
    return TRAIN_OK;
}

static train_status_t add_marks(train_context_t *ctx, checkpoint_save_t *save, strings_t *new_nans)
{
    const saves_t *saves = &ctx->saves;
    const strings_t none = {0};
    strings_auto_t names = {0};
    AUTO_FREE bad_loss_t *losses = NULL;
    mark_facts_t facts = {.number = checkpoint_number(save->name.text),
                          .existing = &names,
                          .previous = &saves->previous,
                          .previous_number = saves->previous_number,
                          .previous_step = saves->previous.next_step,
                          .unread = saves->has_published ? &none : &ctx->audit.unrestored};
    TRY(loss_watch_list(&ctx->losses, &losses, &facts.loss_count));
    if (facts.loss_count || saves->previous.marks.count || save->manifest.nan_tensors.count
        || save->manifest.flaw)
        TRY(checkpoint_list_wanted(ctx->storage.trial_dir, &names));
    if (names.count && checkpoint_number(names.all[names.count - 1]) < facts.previous_number) {
        /* That has gone, to make room or by the user's hand. */
        manifest_auto_t newest = {0};
        TRY(checkpoint_load_newest(ctx->storage.trial_dir, &names, &newest,
                                   &facts.previous_number));
        facts.previous_step = newest.next_step;
    }
    for (size_t i = 0; i < facts.loss_count; i++)
        TRY(find_last_before(ctx, &names, &losses[i]));
    facts.losses = losses;
    return marks_make(&save->manifest, &facts, new_nans);
}

/* The checkpoint before gives way if it is of the same step, and has nothing that this one lacks:
 * no files of the program's, and no claim to be spared by retention. */
static bool replaces_previous(const train_context_t *ctx, const checkpoint_save_t *save)
{
    const manifest_t *previous = &ctx->saves.previous, *manifest = &save->manifest;
    int64_t number = ctx->saves.previous_number;
    record_auto_t record = {0};
    /* With rows between the two, it may be the better one, or the last before a divergence. */
    bool may_be_better =
        previous->step != manifest->step && (ctx->guard.count || ctx->retention.keep_by);
    return number >= 0 && save->has_only_state && !manifest->is_interim
           && previous->next_step == manifest->next_step && previous->files.count && !may_be_better
           && manifest_count_state_files(previous) == previous->files.count
           && !marks_find_sparing(manifest, number)
           && path_exists(path_join(ctx->storage.trial_dir, checkpoint_name(number).text).text)
           && record_load(ctx->storage.trial_dir, &record) == TRAIN_OK
           && number >= record.protected_checkpoints;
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

/* A loop's last save is often its latest over again, and the hook would do the same work twice. */
static void arrange_hook(train_context_t *ctx, checkpoint_save_t *save)
{
    const manifest_t *previous = &ctx->saves.previous;
    manifest_t *manifest = &save->manifest;
    if (!ctx->retention.places_holds || manifest->is_interim)
        return;
    bool is_repeat = ctx->saves.previous_number >= 0 && previous->is_hooked
                     && previous->next_step == manifest->next_step
                     && manifests_have_same_files(previous, manifest);
    if (is_repeat || hold_for_hook(ctx, save->name.text) == TRAIN_OK)
        manifest->is_hooked = ctx->retention.places_holds;
    else
        say("--on-checkpoint will not run for %s: %s", save->name.text, train_last_error());
}

static void report_nans(const manifest_t *manifest, const char *name, const strings_t *tensors)
{
    const mark_t *mark = tensors->count ? marks_find_nans(manifest, tensors->all[0]) : NULL;
    if (mark)
        say("%s has NaNs in tensors that had none: %s. The last checkpoint from before, %s, is "
            "kept",
            name, strings_brief(tensors).text, checkpoint_name(mark->checkpoint).text);
    else if (tensors->count)
        say("%s, the trial's first, has NaNs in: %s", name, strings_brief(tensors).text);
}

static train_status_t commit(train_context_t *ctx, checkpoint_save_t *save)
{
    path_t path = path_join(ctx->storage.trial_dir, save->name.text);
    save->manifest.save_s = fmax(seconds_rounded(clock_now() - save->began), 0.001);
    train_status_t status = checkpoint_publish(save->scratch_dir.text, &save->manifest, path.text);
    if (status != TRAIN_ERR_IO || !errno_is_lack_of_room())
        return status;
    saver_make_room(ctx, true);
    return checkpoint_publish(save->scratch_dir.text, &save->manifest, path.text);
}

static train_status_t publish(train_context_t *ctx, checkpoint_save_t *save)
{
    const char *trial_dir = ctx->storage.trial_dir;
    saves_t *saves = &ctx->saves;
    manifest_t *manifest = &save->manifest;
    strings_auto_t new_nans = {0};
    TRY(save->has_state ? add_state_files(ctx, save) : TRAIN_OK);
    TRY(add_marks(ctx, save, &new_nans));
    TRY(guard_allow_checkpoint(&ctx->guard, manifest));
    bool replaces = replaces_previous(ctx, save);
    manifest->since_step = replaces ? saves->previous.since_step : ctx->retention.since_step;
    manifest->world_size = ctx->layout.size;
    manifest->created = clock_unix();
    manifest->finite_step = atomic_load(&ctx->guard.finite_step);
    arrange_hook(ctx, save);
    TRY(commit(ctx, save));

    report_nans(manifest, save->name.text, &new_nans);
    if (replaces)
        error_report(checkpoint_discard(trial_dir, checkpoint_name(saves->previous_number).text));
    ctx->retention.since_step = manifest_since_step_of_next(manifest);
    atomic_store(&saves->longest_save_s,
                 fmax(atomic_load(&saves->longest_save_s), manifest->save_s));
    SWAP(saves->previous, *manifest);
    saves->previous_number = checkpoint_number(save->name.text);
    saves->has_published = true;
    error_report(retention_apply(&ctx->retention, trial_dir, false));
    return TRAIN_OK;
}

train_status_t save_publish(train_context_t *ctx, checkpoint_save_t *save)
{
    pthread_mutex_lock(&ctx->guard.checkpoints);
    train_status_t status = publish(ctx, save);
    pthread_mutex_unlock(&ctx->guard.checkpoints);
    return status;
}
