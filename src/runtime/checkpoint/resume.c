/* Chooses the checkpoint that a run starts from: the newest that is not found to be damaged. */
#include "comm/comm.h"
#include "runtime/context.h"
#include "store/file_names.h"
#include "store/record/attempts.h"

/* What rank 0 proposes. */
typedef struct offer {
    json_t *source;
    char *path; /* NULL if nothing is left */
    strings_t earlier;
    bool is_own, restarts_steps, may_start_afresh;
    json_t *manifest;
} offer_t;

static const field_t offer_fields[] = {
    {FIELD(offer_t, path)},
    {FIELD(offer_t, earlier)},
    {FIELD(offer_t, is_own)},
    {FIELD(offer_t, restarts_steps)},
    {FIELD(offer_t, may_start_afresh)},
    {FIELD(offer_t, manifest)},
    {0},
};
static const schema_t offer_schema = {sizeof(offer_t), offer_fields};

static void offer_clear(offer_t *offer)
{
    schema_clear(&offer_schema, offer);
}

typedef struct search {
    train_context_t *ctx;
    /* On rank 0. */
    trial_t *trial;
    path_t directory; /* that holds the earlier ones */

    offer_t offer;
    preview_t preview; /* of that */
} search_t;

static const char *flag_of(const offer_t *offer)
{
    return offer->restarts_steps ? "--init-from" : "--from-checkpoint";
}

/* The parent's checkpoint, and before it any that may stand in for it. */
static train_status_t list_borrowed(search_t *search, const char *source)
{
    const parent_t *parent = search->trial->record.parent;
    strings_t *names = &search->offer.earlier;
    strings_free(names);
    search->directory = path_parent(source);
    if (!path_exists(source))
        return FAIL(
            TRAIN_ERR_SETTING,
            "%s: the trial starts from %s, which has been deleted, or which %s does not see",
            flag_of(&search->offer), source, host_name().text);
    if (!path_exists(path_join(source, MANIFEST_FILE).text) && (!parent || parent->next_step < 0))
        return TRAIN_OK;
    if (!parent || !parent->is_newest)
        return strings_add(names, "%s", path_base_name(source)) ? TRAIN_OK : FAIL_MEMORY();
    TRY(checkpoint_list(search->directory.text, names));
    while (names->count && !text_equals(names->all[names->count - 1], path_base_name(source)))
        free(strings_take_last(names));
    return TRAIN_OK;
}

static train_status_t list_own(search_t *search)
{
    trial_t *trial = search->trial;
    search->directory = path_format("%s", trial->directory);
    search->offer.is_own = true;
    TRY(checkpoint_list(trial->directory, &search->offer.earlier));

    const char *origin = search->ctx->settings.from_checkpoint;
    if (search->offer.earlier.count && origin
        && !origin_is_named(trial->record.from_checkpoint, origin))
        say("--from-checkpoint is not used: the trial that is resumed has checkpoints of its own");
    return TRAIN_OK;
}

/* Only proof of damage counts against a checkpoint. Trouble reading it fails the start instead:
 * going on from an earlier one would throw good work away. */
static train_status_t reject(const offer_t *offer, train_status_t status)
{
    return status == TRAIN_ERR_FORMAT ? origin_reject(offer->path, offer->is_own) : status;
}

static train_status_t offer_next(search_t *search)
{
    const trial_record_t *record = &search->trial->record;
    const char *source = record_parent_checkpoint(record);
    offer_t *offer = &search->offer;
    preview_clear(&search->preview);
    offer->may_start_afresh = !source;
    if (!offer->earlier.count && offer->is_own && source) {
        offer->is_own = false;
        offer->restarts_steps = record->init_from;
        TRY(list_borrowed(search, source));
        /* Weights that something else wrote have no manifest to check. */
        if (offer->restarts_steps && !offer->earlier.count
            && !path_exists(path_join(source, TRIAL_FILE).text)) {
            TRY(string_assign(&offer->path, source));
            return preview_load(&search->preview, source, false);
        }
    }
    if (!offer->earlier.count)
        return offer->is_own ? string_assign(&offer->path, NULL)
                             : FAIL(TRAIN_ERR_SETTING, "%s: %s holds no whole checkpoint",
                                    flag_of(offer), source);
    AUTO_FREE char *name = strings_take_last(&offer->earlier);
    TRY(string_assign(&offer->path, path_join(search->directory.text, name).text));
    train_status_t status = preview_load(&search->preview, offer->path, true);
    if (status == TRAIN_OK)
        return status;
    TRY(reject(offer, status));
    return offer_next(search);
}

static train_status_t read_offer(search_t *search, const json_t *told)
{
    offer_clear(&search->offer);
    preview_clear(&search->preview);
    TRY(schema_read(&offer_schema, &search->offer, told));
    const json_t *manifest = search->offer.manifest;
    return manifest ? schema_read(&manifest_schema, &search->preview.manifest, manifest) : TRAIN_OK;
}

static train_status_t share_offer(search_t *search)
{
    preview_t *preview = &search->preview;
    offer_t offer = search->offer;
    offer.manifest = preview->manifest.source;
    json_auto_t *told = search->trial ? schema_to_json(&offer_schema, &offer) : NULL;
    TRY(comm_broadcast_json(&told));
    TRY(comm_agree(search->trial ? TRAIN_OK : read_offer(search, told)));
    if (!search->offer.path)
        return TRAIN_OK;
    TRY(comm_broadcast(&preview->unreadable, sizeof preview->unreadable, 0));
    TRY(comm_broadcast_bytes(&preview->inventory.packed));
    inventory_unpack(&preview->inventory);
    return TRAIN_OK;
}

/* Sets *is_deferred if it leaves the state's files to the restore. */
static train_status_t verify_offer(const search_t *search, bool *is_deferred)
{
    const train_context_t *ctx = search->ctx;
    const manifest_t *manifest = &search->preview.manifest;
    /* A rank that cannot see the storage would find every file missing. */
    unsigned some_are_blind = !path_is_directory(search->offer.path);
    TRY(comm_combine_bits(&some_are_blind));
    /* A sweep's pruner is shown the trial's rows at the start, and could not take any back. */
    *is_deferred = manifest->restore_verifies && !some_are_blind && !ctx->launch.pruning;
    file_share_t share = {ctx->layout.rank, some_are_blind ? 1 : ctx->layout.size, *is_deferred};
    return comm_agree(checkpoint_read_share(search->offer.path, manifest, share, NULL));
}

static train_status_t take_offer(search_t *search, bool is_deferred)
{
    train_context_t *ctx = search->ctx;
    origin_t *origin = &ctx->origin;
    offer_t *offer = &search->offer;
    origin->is_own = offer->is_own;
    origin->restarts_steps = offer->restarts_steps;
    origin->may_start_afresh = offer->may_start_afresh;
    SWAP(origin->earlier, offer->earlier);
    TRY(comm_agree(origin_adopt(ctx, offer->path, &search->preview)));
    origin->has_sound_files = true;
    atomic_store(&origin->is_verified, !is_deferred);
    if (search->trial && (offer->path || search->trial->record.attempts.count > 1))
        origin_announce(ctx);
    return TRAIN_OK;
}

static train_status_t run_search(search_t *search)
{
    TRY(comm_agree(search->trial ? list_own(search) : TRAIN_OK));
    for (;;) {
        TRY(comm_agree(search->trial ? offer_next(search) : TRAIN_OK));
        TRY(share_offer(search));
        bool is_deferred = false;
        train_status_t status = search->offer.path ? verify_offer(search, &is_deferred) : TRAIN_OK;
        if (status == TRAIN_OK)
            return take_offer(search, is_deferred);
        TRY(comm_agree(search->trial ? reject(&search->offer, status) : TRAIN_OK));
    }
}

train_status_t origin_choose(train_context_t *ctx, trial_t *trial)
{
    /* A tensor's copy function runs with it held, and may call the library. */
    ctx->origin.mutex = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    search_t search = {.ctx = ctx, .trial = trial};
    train_status_t status = run_search(&search);
    offer_clear(&search.offer);
    preview_clear(&search.preview);
    return status;
}
