/* Chooses the checkpoint that a run starts from: the newest that verifies. */
#include "comm/comm.h"
#include "runtime/context.h"
#include "store/file_names.h"

/* Rank 0's list of places to try, newest last. */
typedef struct candidates {
    path_t directory;
    strings_t names;
    bool own;            /* else they are another trial's, and one of them is required */
    bool restarts_steps; /* for --init-from */
    size_t tried;
} candidates_t;

static const char *flag_of(const candidates_t *candidates)
{
    return candidates->restarts_steps ? "--init-from" : "--from-checkpoint";
}

static train_status_t list_borrowed(const char *source, candidates_t *candidates)
{
    candidates->own = false;
    candidates->tried = 0;
    strings_t *names = &candidates->names;
    strings_free(names);
    if (!path_exists(path_join(source, MANIFEST_FILE).text)) {
        candidates->directory = path_format("%s", source);
        if (checkpoint_list(source, names) != TRAIN_OK)
            return FAIL(TRAIN_ERR_SETTING, "%s: %s", flag_of(candidates), train_last_error());
        return TRAIN_OK;
    }
    candidates->directory = path_parent(source);
    return strings_add(names, "%s", path_base_name(source)) ? TRAIN_OK : FAIL_MEMORY();
}

static train_status_t list_candidates(const train_context_t *ctx, trial_t *trial,
                                      candidates_t *candidates)
{
    candidates->directory = path_format("%s", trial->directory);
    candidates->own = true;
    TRY(checkpoint_list(trial->directory, &candidates->names));

    const char *origin = ctx->settings.from_checkpoint;
    if (!candidates->names.count)
        return trial_record_origin(trial, &ctx->settings);
    if (origin && !text_equals(trial->record.from_checkpoint, path_absolute(origin).text))
        say("--from-checkpoint is not used: the trial that is resumed has checkpoints of its own");
    return TRAIN_OK;
}

static const char *current_name(const candidates_t *candidates)
{
    return candidates->names.all[candidates->names.count - candidates->tried];
}

/* Only proof of damage counts against a checkpoint. Trouble reading it fails the start instead:
 * going on from an earlier one would throw good work away. */
static train_status_t reject(const candidates_t *candidates, train_status_t status)
{
    if (status != TRAIN_ERR_FORMAT)
        return status;
    const char *name = current_name(candidates);
    say("%s is damaged, and is not used: %s", name, train_last_error());
    return candidates->own ? checkpoint_set_aside(candidates->directory.text, name) : TRAIN_OK;
}

/* Gives {directory, manifest, restarts_steps}, or an empty object when none is left. */
static train_status_t offer_next(const trial_t *trial, candidates_t *candidates, json_t **offer)
{
    const char *source =
        trial->record.init_from ? trial->record.init_from : trial->record.from_checkpoint;
    if (candidates->tried == candidates->names.count && candidates->own && source) {
        candidates->restarts_steps = trial->record.init_from;
        TRY(list_borrowed(source, candidates));
        /* Weights that something else wrote have no manifest to check. */
        if (candidates->restarts_steps && !candidates->names.count
            && !path_exists(path_join(source, TRIAL_FILE).text)) {
            *offer = json_pack("{ss sb}", "directory", source, "restarts_steps", true);
            return TRAIN_OK;
        }
    }
    if (candidates->tried >= candidates->names.count) {
        if (!candidates->own)
            return FAIL(TRAIN_ERR_SETTING, "%s: %s holds no whole checkpoint", flag_of(candidates),
                        source);
        *offer = json_object();
        return TRAIN_OK;
    }
    candidates->tried++;
    path_t directory = path_join(candidates->directory.text, current_name(candidates));
    manifest_auto_t manifest = {0};
    train_status_t status = manifest_load(directory.text, &manifest);
    if (status == TRAIN_OK) {
        *offer = json_pack("{ss sO sb}", "directory", directory.text, "manifest", manifest.source,
                           "restarts_steps", candidates->restarts_steps);
        return TRAIN_OK;
    }
    TRY(reject(candidates, status));
    return offer_next(trial, candidates, offer);
}

/* Collective. If it verifies, it becomes the one that the run starts from. */
static train_status_t try_offer(train_context_t *ctx, const json_t *offer, manifest_t *manifest)
{
    const char *directory = json_get_text(offer, "directory", "");
    TRY(comm_agree(schema_read(&manifest_schema, manifest, json_object_get(offer, "manifest"))));
    /* A rank that cannot see the storage would find every file missing. */
    unsigned some_are_blind = !path_is_directory(directory);
    TRY(comm_combine_bits(&some_are_blind));
    file_share_t share = {ctx->layout.rank, some_are_blind ? 1 : ctx->layout.size, false};
    TRY(comm_agree(checkpoint_read_share(directory, manifest, share, NULL)));
    ctx->first_step = json_get_bool(offer, "restarts_steps") ? 0 : manifest->next_step;
    ctx->checkpoint_world_size = manifest->world_size;
    return comm_agree((ctx->storage.checkpoint_dir = string_copy(directory)) ? TRAIN_OK
                                                                             : FAIL_MEMORY());
}

static train_status_t search(train_context_t *ctx, trial_t *trial, candidates_t *candidates,
                             manifest_t *manifest)
{
    TRY(comm_agree(trial ? list_candidates(ctx, trial, candidates) : TRAIN_OK));
    for (;; manifest_clear(manifest)) {
        json_auto_t *offer = NULL;
        TRY(comm_agree(trial ? offer_next(trial, candidates, &offer) : TRAIN_OK));
        TRY(comm_broadcast_json(&offer));
        train_status_t status =
            json_object_size(offer) ? try_offer(ctx, offer, manifest) : TRAIN_OK;
        if (status == TRAIN_OK)
            return status;
        TRY(comm_agree(trial ? reject(candidates, status) : TRAIN_OK));
    }
}

static void announce(const train_context_t *ctx, const trial_t *trial, bool own)
{
    const char *checkpoint = ctx->storage.checkpoint_dir;
    if (checkpoint && own)
        say("resuming %s from %s, at step %" PRId64, trial->directory, path_base_name(checkpoint),
            ctx->first_step);
    else if (checkpoint)
        say("starting from %s, at step %" PRId64, checkpoint, ctx->first_step);
    else if (trial->record.attempts.count > 1)
        say("resuming %s from the start: it has no checkpoint", trial->directory);
    if (ctx->checkpoint_world_size && ctx->checkpoint_world_size != ctx->layout.size)
        say("the checkpoint was written by %d ranks, and this run has %d",
            ctx->checkpoint_world_size, ctx->layout.size);
}

train_status_t context_find_checkpoint(train_context_t *ctx, trial_t *trial, manifest_t *manifest,
                                       bool *is_own)
{
    candidates_t candidates = {0};
    train_status_t status = search(ctx, trial, &candidates, manifest);
    if (status == TRAIN_OK && trial)
        announce(ctx, trial, candidates.own);
    *is_own = candidates.own && ctx->storage.checkpoint_dir;
    strings_free(&candidates.names);
    return status;
}
