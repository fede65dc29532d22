#include "store/origin/origin.h"

#include "store/file_names.h"
#include "store/state/registry.h"

static train_status_t adopt(origin_t *origin, const candidate_t *candidate, preview_t *preview)
{
    TRY(string_assign(&origin->path, *candidate->path.text ? candidate->path.text : NULL));
    if (!candidate->is_own && origin->candidates.restarts_steps)
        TRY(init_names_make(&preview->init_names, &preview->inventory, origin->candidates.rules));
    SWAP(origin->preview, *preview);
    origin->is_own = candidate->is_own;
    origin->is_snapshot = candidate->is_snapshot;
    origin->restarts_steps = !candidate->is_own && origin->candidates.restarts_steps;
    origin->first_step = origin->restarts_steps ? 0 : origin->preview.manifest.next_step;
    origin->has_sound_files = false;
    return TRAIN_OK;
}

/* The latest failure is the damage. Retention may have deleted the checkpoint meanwhile. */
static train_status_t reject(const origin_t *origin, const char *path, bool is_own)
{
    if (!origin->hooks.may_set_aside(origin->hooks.data) || !path_exists(path))
        return TRAIN_OK;
    const char *name = path_base_name(path);
    say("%s is damaged, and is not used: %s", name, train_last_error());
    return is_own ? checkpoint_set_aside(path_parent(path).text, name, DAMAGED_PREFIX) : TRAIN_OK;
}

/* To the next candidate whose headers are sound. `damage` is why, or NULL for the first choice. */
static train_status_t move_on(origin_t *origin, const team_t *team, bool needs_checkpoint,
                              const saved_error_t *damage)
{
    for (;;) {
        AUTO(preview_clear) preview_t preview = {0};
        candidate_t next = candidates_take(&origin->candidates);
        const char *why_not_afresh = origin->candidates.why_not_afresh;
        if (!*next.path.text && (why_not_afresh || needs_checkpoint))
            return damage ? error_restore(damage) : FAIL(TRAIN_ERR_SETTING, "%s", why_not_afresh);
        train_status_t status =
            *next.path.text ? preview_load(&preview, team, next.path.text, next.has_manifest)
                            : TRAIN_OK;
        if (status != TRAIN_ERR_FORMAT)
            return status == TRAIN_OK ? team_agree(team, adopt(origin, &next, &preview)) : status;
        TRY(team_agree(team, reject(origin, next.path.text, next.is_own)));
    }
}

static train_status_t fall_back(origin_t *origin, const team_t *team, bool needs_checkpoint)
{
    const origin_hooks_t *hooks = &origin->hooks;
    saved_error_t damage = error_save(TRAIN_ERR_FORMAT);
    TRY(team_agree(team, reject(origin, origin->path, origin->is_own)));
    if (origin_is(origin, ORIGIN_UNCHOSEN))
        return move_on(origin, team, false, NULL);
    TRY(team_agree(team, hooks->may_move(hooks->data) ? TRAIN_OK : error_restore(&damage)));
    TRY(move_on(origin, team, needs_checkpoint, &damage));
    return team_agree(team, hooks->has_moved(hooks->data));
}

train_status_t origin_read(origin_t *origin, const team_t *team, const origin_reader_t *reader)
{
    TRY(team_agree(team, error_restore(&origin->failure)));
    bool is_verified = origin_is(origin, ORIGIN_VERIFIED);
    TRY(team_find_any(team, &is_verified));
    while (origin->path) {
        TRY(reader->prepare ? reader->prepare(origin, team, reader->data) : TRAIN_OK);
        train_status_t status = reader->read(origin, team, reader->data);
        if (status != TRAIN_ERR_FORMAT || is_verified)
            return status;
        if ((status = fall_back(origin, team, reader->needs_checkpoint)) != TRAIN_OK) {
            origin->failure = error_save(status);
            atomic_store(&origin->state, ORIGIN_FAILED);
            return status;
        }
    }
    atomic_store(&origin->state, ORIGIN_VERIFIED);
    return TRAIN_OK;
}

static train_status_t check_files(origin_t *origin, const team_t *team, void *may_defer)
{
    const preview_t *preview = &origin->preview;
    bool defers =
        *(bool *)may_defer && preview->manifest.restore_verifies && !preview->some_are_blind;
    if (origin->is_snapshot) {
        origin->has_sound_files = true;
        atomic_store(&origin->state, ORIGIN_VERIFIED);
        return TRAIN_OK;
    }
    file_share_t share = {team->rank, preview->some_are_blind ? 1 : team->size, defers};
    TRY(team_agree(team, checkpoint_read_share(origin->path, &preview->manifest, share, NULL)));
    origin->has_sound_files = true;
    atomic_store(&origin->state, defers ? ORIGIN_PREVIEWED : ORIGIN_VERIFIED);
    return TRAIN_OK;
}

train_status_t origin_choose(origin_t *origin, const team_t *team, bool may_defer)
{
    TRY(candidates_share(&origin->candidates, team));
    TRY(move_on(origin, team, false, NULL));
    return origin_read(origin, team, &(origin_reader_t){.read = check_files, .data = &may_defer});
}

train_status_t origin_verify(origin_t *origin, const team_t *team)
{
    return origin_read(origin, team,
                       &(origin_reader_t){.read = check_files, .data = &(bool){false}});
}

void origin_abandon(origin_t *origin, train_status_t status)
{
    origin->failure = error_save(status);
    atomic_store(&origin->state, ORIGIN_FAILED);
    string_assign(&origin->path, NULL);
}

void origin_clear(origin_t *origin)
{
    candidates_clear(&origin->candidates);
    preview_clear(&origin->preview);
    string_assign(&origin->path, NULL);
}

int64_t origin_place(const origin_t *origin)
{
    return origin->path ? (int64_t)candidates_count(&origin->candidates) : -1;
}

bool origin_has_other_rank_count(const origin_t *origin, int ranks)
{
    return origin->preview.manifest.world_size && origin->preview.manifest.world_size != ranks;
}

const stored_tensor_t *origin_look_up(const origin_t *origin, const char *name)
{
    const preview_t *preview = &origin->preview;
    return origin->restarts_steps ? init_names_find(&preview->init_names, &preview->inventory, name)
                                  : inventory_find(&preview->inventory, name);
}

const stored_tensor_t *origin_find_tensor(const origin_t *origin, int ranks, const char *name,
                                          bool is_per_rank)
{
    return is_per_rank && origin_has_other_rank_count(origin, ranks) ? NULL
                                                                     : origin_look_up(origin, name);
}

train_status_t origin_list_tensors(const origin_t *origin, bool restored, strings_t *names)
{
    const preview_t *preview = &origin->preview;
    const inventory_t *inventory = &preview->inventory;
    /* Any others are in files of the program's own. */
    if (!origin->path
        || (!manifest_count_state_files(&preview->manifest) && !origin->restarts_steps))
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
