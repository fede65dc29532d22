#include "config/values.h"
#include "runtime/context.h"
#include "store/checkpoint/score.h"
#include "store/file_names.h"

train_status_t preview_load(preview_t *preview, const char *path, bool has_manifest)
{
    TRY(has_manifest ? manifest_load(path, &preview->manifest) : TRAIN_OK);
    train_status_t status = inventory_load(path, &preview->manifest, &preview->inventory);
    if (manifest_count_state_files(&preview->manifest))
        return status;
    preview->unreadable = error_save(status);
    return TRAIN_OK;
}

void preview_clear(preview_t *preview)
{
    manifest_clear(&preview->manifest);
    inventory_free(&preview->inventory);
    free(preview->restored);
    *preview = (preview_t){0};
}

train_status_t origin_adopt(train_context_t *ctx, const char *path, preview_t *preview)
{
    origin_t *origin = &ctx->origin;
    char *copy = path ? string_copy(path) : NULL;
    if (path && !copy)
        return FAIL_MEMORY();
    free((char *)ctx->storage.checkpoint_dir);
    ctx->storage.checkpoint_dir = copy;
    SWAP(origin->preview, *preview);
    ctx->first_step = origin->restarts_steps ? 0 : origin->preview.manifest.next_step;
    ctx->checkpoint_world_size = origin->preview.manifest.world_size;
    origin->has_sound_files = false;
    return TRAIN_OK;
}

train_status_t origin_reject(const char *path, bool is_own)
{
    const char *name = path_base_name(path);
    say("%s is damaged, and is not used: %s", name, train_last_error());
    return is_own ? checkpoint_set_aside(path_parent(path).text, name, DAMAGED_PREFIX) : TRAIN_OK;
}

train_status_t origin_prepare_retention(train_context_t *ctx)
{
    const manifest_t *manifest = context_trial_start(ctx).manifest;
    saves_t *saves = &ctx->saves;
    ctx->retention.since_step = manifest ? manifest_since_step_of_next(manifest) : 0;
    manifest_clear(&saves->previous);
    TRY(schema_read(&manifest_schema, &saves->previous, ctx->origin.preview.manifest.source));
    saves->previous_number =
        manifest ? checkpoint_number(path_base_name(ctx->storage.checkpoint_dir)) : -1;
    atomic_store(&saves->longest_save_s, ctx->origin.restarts_steps ? 0 : saves->previous.save_s);
    TRY(loss_watch_restart(&ctx->losses, manifest, ctx->names));
    atomic_store(&ctx->guard.finite_step, manifest ? manifest->finite_step : -1);
    stopwatch_inherit(&ctx->stopwatch, manifest ? manifest_training_s(manifest) : 0);
    return manifest ? score_forget_if_repeated(ctx->storage.checkpoint_dir, manifest) : TRAIN_OK;
}

void origin_announce(const train_context_t *ctx)
{
    const char *checkpoint = ctx->storage.checkpoint_dir;
    if (!checkpoint)
        say("resuming %s from the start: it has no checkpoint", ctx->storage.trial_dir);
    else if (ctx->origin.is_own)
        say("resuming %s from %s, at step %" PRId64, ctx->storage.trial_dir,
            path_base_name(checkpoint), ctx->first_step);
    else
        say("starting from %s, at step %" PRId64, checkpoint, ctx->first_step);
    if (ctx->checkpoint_world_size && ctx->checkpoint_world_size != ctx->layout.size)
        say("the checkpoint was written by %d ranks, and this run has %d",
            ctx->checkpoint_world_size, ctx->layout.size);
    if (ctx->origin.preview.manifest.flaw)
        say("the checkpoint was saved for a stop, and is flawed: %s",
            ctx->origin.preview.manifest.flaw);
}

train_status_t origin_note_lost_score(train_context_t *ctx, const trial_record_t *record)
{
    const manifest_t *manifest = context_trial_start(ctx).manifest;
    if (!manifest || !ctx->settings.keep_by)
        return TRAIN_OK;
    /* An attempt that resumed from it has decided already, and has since moved the rows. */
    for (size_t i = record->attempts.count - 1; i-- > 0;) {
        const attempt_record_t *attempt = &record->attempts.all[i];
        if (attempt->first_step >= manifest->next_step || trial_status_is_success(attempt->status))
            return TRAIN_OK;
        if (attempt->first_step >= 0)
            break;
    }
    return score_note_if_interrupted(ctx->storage.checkpoint_dir, manifest,
                                     ranking_parse(ctx->settings.keep_by).metric.text);
}

bool origin_has_other_rank_count(const train_context_t *ctx)
{
    return ctx->checkpoint_world_size && ctx->checkpoint_world_size != ctx->layout.size;
}

train_status_t origin_list_tensors(const train_context_t *ctx, bool restored, strings_t *names)
{
    const preview_t *preview = &ctx->origin.preview;
    const inventory_t *inventory = &preview->inventory;
    /* Any others are in files of the program's own. */
    if (!ctx->storage.checkpoint_dir
        || (!manifest_count_state_files(&preview->manifest) && !ctx->origin.restarts_steps))
        return TRAIN_OK;
    for (size_t i = 0; i < inventory->count.tensors + inventory->count.odd_replicas; i++) {
        const stored_tensor_t *tensor = &inventory->tensors[i];
        if ((preview->restored && preview->restored[i / 8] >> i % 8 & 1) == restored
            && !strings_add(
                names, "%s",
                given_name(inventory_text(inventory, tensor->name), tensor->is_per_rank).text))
            return FAIL_MEMORY();
    }
    strings_sort_unique(names);
    return TRAIN_OK;
}

static train_status_t move_start(train_context_t *ctx, const char *path, preview_t *preview)
{
    TRY(origin_adopt(ctx, path, preview));
    sigset_t mask = loop_lock(&ctx->loop);
    bool is_in_time = recorder_is_provisional(&ctx->recorder);
    if (is_in_time)
        ctx->metrics.collector.position.step = ctx->first_step;
    loop_unlock(&ctx->loop, &mask);
    if (!is_in_time)
        return FAIL(TRAIN_ERR_STATE, "the job is ending");
    if (ctx->layout.rank != 0)
        return TRAIN_OK;
    origin_announce(ctx);
    TRY(origin_prepare_retention(ctx));
    trial_start_t start = context_trial_start(ctx);
    return writer_restart(ctx->stream.writer, &start);
}

static train_status_t reject(const train_context_t *ctx, const char *path)
{
    /* Retention may have deleted it, and after the end the trial may be another job's. */
    bool is_mine = ctx->layout.rank == 0 && context_is(ctx, CONTEXT_RUNNING) && path_exists(path);
    return is_mine ? origin_reject(path, ctx->origin.is_own) : TRAIN_OK;
}

static train_status_t fall_back(train_context_t *ctx, bool may_start_afresh)
{
    origin_t *origin = &ctx->origin;
    saved_error_t damage = error_save(TRAIN_ERR_FORMAT);
    path_t path = path_format("%s", ctx->storage.checkpoint_dir);
    /* The trial is the parent's, and so is the choice of where it goes on from. */
    bool may_move = recorder_is_provisional(&ctx->recorder) && !context_is(ctx, CONTEXT_FORKED);
    for (;;) {
        AUTO(preview_clear) preview_t preview = {0};
        TRY(reject(ctx, path.text));
        if (may_move && !origin->earlier.count && may_start_afresh && origin->may_start_afresh)
            return move_start(ctx, NULL, &preview);
        if (!may_move || !origin->earlier.count)
            return error_restore(&damage);
        AUTO_FREE char *name = strings_take_last(&origin->earlier);
        path = path_join(path_parent(path.text).text, name);
        train_status_t status = preview_load(&preview, path.text, true);
        if (status != TRAIN_ERR_FORMAT)
            return status == TRAIN_OK ? move_start(ctx, path.text, &preview) : status;
    }
}

train_status_t origin_fall_back(train_context_t *ctx, bool may_start_afresh)
{
    ctx->origin.failure = error_save(fall_back(ctx, may_start_afresh));
    return ctx->origin.failure.status;
}

void origin_settle(train_context_t *ctx)
{
    if (!recorder_is_provisional(&ctx->recorder) || context_is(ctx, CONTEXT_FORKED))
        return;
    pthread_mutex_lock(&ctx->origin.mutex);
    sigset_t mask = loop_lock(&ctx->loop);
    collector_settle(&ctx->metrics.collector);
    loop_unlock(&ctx->loop, &mask);
    pthread_mutex_unlock(&ctx->origin.mutex);
}

/* No other rank need be in this call, so each reads all of it. */
static train_status_t verify_alone(train_context_t *ctx)
{
    origin_t *origin = &ctx->origin;
    TRY(error_restore(&origin->failure));
    while (ctx->storage.checkpoint_dir) {
        train_status_t status =
            checkpoint_read_share(ctx->storage.checkpoint_dir, &origin->preview.manifest,
                                  (file_share_t){0, 1, false}, NULL);
        if (status != TRAIN_ERR_FORMAT)
            return status;
        TRY(origin_fall_back(ctx, true));
    }
    return TRAIN_OK;
}

/* With no directory, the program would take the trial for a new one. */
static void withhold(train_context_t *ctx, train_status_t status)
{
    ctx->origin.failure = error_save(status);
    /* Unless it has gone on to checkpoints of its own. */
    if (context_is(ctx, CONTEXT_RUNNING) && !atomic_load(&ctx->saves.has_begun)) {
        atomic_store(&ctx->training.is_undefined, true);
        shared_status_fail(ctx->shared, ctx->origin.failure.text);
    }
    free((char *)ctx->storage.checkpoint_dir);
    ctx->storage.checkpoint_dir = NULL;
}

void origin_verify(train_context_t *ctx)
{
    origin_t *origin = &ctx->origin;
    if (!atomic_load(&origin->has_restored) || !atomic_load(&origin->is_verified))
        atomic_store(&origin->needs_directory, true);
    if (!atomic_load(&origin->is_verified)) {
        pthread_mutex_lock(&origin->mutex);
        train_status_t status = atomic_load(&origin->is_verified) ? TRAIN_OK : verify_alone(ctx);
        if (status != TRAIN_OK)
            withhold(ctx, status);
        atomic_store(&origin->is_verified, true);
        pthread_mutex_unlock(&origin->mutex);
    }
    origin_settle(ctx);
}
