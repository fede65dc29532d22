/* Chooses the checkpoint that a run starts from: the newest that verifies. */
#include "base/json.h"
#include "comm/comm.h"
#include "runtime/context.h"
#include "store/checkpoint/checkpoint.h"
#include "store/file_names.h"

#include <inttypes.h>

/* Rank 0's list of places to try, newest last. */
typedef struct candidates {
    path_t directory;
    strings_t names;
    bool own; /* else they are another trial's, and one of them is required */
    size_t tried;
} candidates_t;

static train_status_t list_borrowed(const char *source, candidates_t *candidates)
{
    candidates->own = false;
    strings_t *names = &candidates->names;
    strings_free(names);
    if (!path_exists(path_join(source, MANIFEST_FILE).text)) {
        candidates->directory = path_format("%s", source);
        if (checkpoint_list(source, names) != TRAIN_OK)
            return FAIL(TRAIN_ERR_SETTING, "--from-checkpoint: %s", train_last_error());
        return TRAIN_OK;
    }
    candidates->directory = path_parent(source);
    if (!ARRAY_RESERVE(names->all, names->capacity, 1)
        || !(names->all[0] = string_copy(path_base_name(source))))
        return FAIL_MEMORY();
    names->count = 1;
    return TRAIN_OK;
}

static train_status_t list_candidates(const train_context_t *ctx, trial_t *trial,
                                      candidates_t *candidates)
{
    /* It is recorded, so that a resume before the trial's first own checkpoint finds it again. */
    const char *source = json_get_text(ctx->settings, "from_checkpoint", NULL);
    if (source)
        TRY(trial_set(trial, "from_checkpoint", json_text(path_absolute(source).text)));
    candidates->directory = path_format("%s", trial->directory);
    candidates->own = true;
    return checkpoint_list(trial->directory, &candidates->names);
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

/* Gives {directory, manifest}, or an empty object when none is left. */
static train_status_t offer_next(const trial_t *trial, candidates_t *candidates, json_t **offer)
{
    const char *source = json_get_text(trial->record, "from_checkpoint", NULL);
    if (candidates->tried == candidates->names.count && candidates->own && source) {
        candidates->tried = 0;
        TRY(list_borrowed(source, candidates));
    }
    if (candidates->tried == candidates->names.count) {
        if (!candidates->own)
            return FAIL(TRAIN_ERR_SETTING, "--from-checkpoint: %s holds no whole checkpoint",
                        source);
        *offer = json_object();
        return TRAIN_OK;
    }
    candidates->tried++;
    path_t directory = path_join(candidates->directory.text, current_name(candidates));
    json_t *manifest;
    train_status_t status = checkpoint_load_manifest(directory.text, &manifest);
    if (status == TRAIN_OK) {
        *offer = json_pack("{ss so}", "directory", directory.text, "manifest", manifest);
        return TRAIN_OK;
    }
    TRY(reject(candidates, status));
    return offer_next(trial, candidates, offer);
}

static train_status_t verify(const train_context_t *ctx, const json_t *offer)
{
    const char *directory = json_get_text(offer, "directory", "");
    const json_t *files = json_object_get(json_object_get(offer, "manifest"), "files");
    /* A rank that cannot see the storage would find every file missing. */
    unsigned some_are_blind = !path_is_directory(directory);
    TRY(comm_combine_bits(&some_are_blind));
    int verifiers = some_are_blind ? 1 : ctx->layout.size;
    return comm_agree(checkpoint_verify_share(directory, files, ctx->layout.rank, verifiers));
}

static train_status_t accept(train_context_t *ctx, const json_t *offer)
{
    const json_t *manifest = json_object_get(offer, "manifest");
    ctx->first_step = json_get_int(manifest, "next_step", 0);
    ctx->checkpoint_world_size = (int)json_get_int(manifest, "world_size", 0);
    ctx->storage.checkpoint_dir = string_copy(json_get_text(offer, "directory", ""));
    return ctx->storage.checkpoint_dir ? TRAIN_OK : FAIL_MEMORY();
}

/* Leaves the accepted offer, or an empty one, in *offer. */
static train_status_t search(train_context_t *ctx, trial_t *trial, candidates_t *candidates,
                             json_t **offer)
{
    TRY(comm_agree(trial ? list_candidates(ctx, trial, candidates) : TRAIN_OK));
    for (;;) {
        TRY(comm_agree(trial ? offer_next(trial, candidates, offer) : TRAIN_OK));
        TRY(comm_broadcast_json(offer));
        if (!json_object_size(*offer))
            return TRAIN_OK;
        train_status_t status = verify(ctx, *offer);
        if (status == TRAIN_OK)
            return comm_agree(accept(ctx, *offer));
        json_decref(*offer);
        *offer = NULL;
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
    else if (json_array_size(json_object_get(trial->record, "attempts")) > 1)
        say("resuming %s from the start: it has no checkpoint", trial->directory);
    if (checkpoint && ctx->checkpoint_world_size != ctx->layout.size)
        say("the checkpoint was written by %d ranks, and this run has %d",
            ctx->checkpoint_world_size, ctx->layout.size);
}

train_status_t context_find_checkpoint(train_context_t *ctx, trial_t *trial, json_t **manifest)
{
    candidates_t candidates = {0};
    json_t *offer = NULL;
    train_status_t status = search(ctx, trial, &candidates, &offer);
    if (status == TRAIN_OK && trial) {
        announce(ctx, trial, candidates.own);
        *manifest = candidates.own ? json_incref(json_object_get(offer, "manifest")) : NULL;
    }
    json_decref(offer);
    strings_free(&candidates.names);
    return status;
}
