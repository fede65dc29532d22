#include "store/snapshots/recovery.h"

#include "store/checkpoint/checkpoint.h"
#include "store/file_names.h"
#include "store/rows/line_writer.h"
#include "store/snapshots/place.h"

typedef struct search {
    const recovery_t *recovery;
    const team_t *team;
    held_seals_t held;
    buffer_t parts;       /* on rank 0: every found_part_t, sorted */
    buffer_t generations; /* to try, in order */
} search_t;

static void search_free(search_t *search)
{
    held_seals_free(&search->held);
    buffer_free(&search->parts);
    buffer_free(&search->generations);
}

static train_status_t choose(search_t *search)
{
    const recovery_t *recovery = search->recovery;
    strings_auto_t names = {0}, remarks = {0};
    manifest_auto_t newest = {0};
    int64_t number;
    TRY(checkpoint_list(recovery->trial_dir, &names));
    TRY(checkpoint_load_newest(recovery->trial_dir, &names, &newest, &number));
    generation_rule_t rule = {recovery->record, number < 0 ? -1 : newest.next_step,
                              recovery->heeds_failures};
    TRY(generations_choose((found_part_t *)search->parts.data,
                           search->parts.size / sizeof(found_part_t), rule, &search->generations,
                           &remarks));
    if (!search->parts.size)
        say("no snapshot is left in %s", path_parent(recovery->directory).text);
    for (size_t i = 0; i < remarks.count; i++)
        say("%s", remarks.all[i]);
    return TRAIN_OK;
}

static train_status_t survey(search_t *search)
{
    const recovery_t *recovery = search->recovery;
    const team_t *team = search->team;
    buffer_auto_t own = {0};
    TRY(team_agree(team, held_seals_load(&search->held, recovery->directory, recovery->local_rank,
                                         recovery->local_size)));
    for (size_t i = 0; i < search->held.count; i++) {
        found_part_t part = found_part_of(&search->held.all[i]);
        buffer_append(&own, &part, sizeof part);
    }
    TRY(team_gather_bytes(team, &own, &search->parts));
    TRY(team_agree(team, team->rank ? TRAIN_OK : choose(search)));
    return team_broadcast_bytes(team, &search->generations);
}

static train_status_t list_files(const search_t *search, const generation_t *generation,
                                 manifest_t *manifest)
{
    const found_part_t *parts = (const found_part_t *)search->parts.data;
    for (size_t i = 0; i < search->parts.size / sizeof *parts; i++) {
        if (!generations_are_same(&parts[i].of, generation)
            || (size_t)parts[i].rank != manifest->files.count)
            continue;
        path_t name = path_format(STATE_FILE_FORMAT, parts[i].rank, generation->ranks);
        const file_seal_t *file = &parts[i].file;
        TRY(manifest_add_file(manifest, &(manifest_file_t){NULL, name.text, file->size,
                                                           file->crc32c, file->header_crc32c}));
    }
    return TRAIN_OK;
}

static train_status_t make_manifest(const search_t *search, recovered_t *recovered,
                                    buffer_t *root_seals, manifest_t *manifest)
{
    const char *first = buffer_text(root_seals);
    TRY(snapshot_seal_parse(&recovered->root_seal, first, strlen(first)));
    TRY(schema_read(&manifest_schema, manifest, recovered->root_seal.manifest));
    return list_files(search, &recovered->generation, manifest);
}

/* Gives rank 0 the manifest and the seal of its part, wherever that lies now. */
static train_status_t describe(const search_t *search, recovered_t *recovered, manifest_t *manifest)
{
    const team_t *team = search->team;
    buffer_auto_t own_root = {0}, own_names = {0}, root_seals = {0};
    for (size_t i = 0; i < search->held.count; i++) {
        const snapshot_seal_t *seal = &search->held.all[i].seal;
        found_part_t part = found_part_of(&search->held.all[i]);
        if (!generations_are_same(&part.of, &recovered->generation))
            continue;
        for (size_t name = 0; name < seal->nan_tensors.count; name++)
            buffer_append_packed(&own_names, seal->nan_tensors.all[name]);
        if (seal->rank == 0) {
            own_root.failed |= snapshot_seal_format(seal, &own_root) != TRAIN_OK;
            buffer_append_char(&own_root, '\0');
        }
    }
    TRY(team_gather_bytes(team, &own_root, &root_seals));
    TRY(team_agree(team, team->rank ? TRAIN_OK
                                    : make_manifest(search, recovered, &root_seals, manifest)));
    TRY(team_gather_names(team, &own_names, &manifest->nan_tensors));
    strings_sort_unique(&manifest->nan_tensors);
    return TRAIN_OK;
}

static bool has_own_part(const team_t *team, const generation_t *generation, const char *slot)
{
    held_seal_t own = {0};
    bool has_it =
        snapshot_directory_is_own(path_parent(slot).text)
        && snapshot_seal_load(&own.seal, snapshot_seal_path(slot, team->rank).text) == TRAIN_OK;
    if (has_it) {
        found_part_t part = found_part_of(&own);
        has_it = generations_are_same(&part.of, generation)
                 && part_check(slot, &own.seal, NULL) == TRAIN_OK;
    }
    snapshot_seal_clear(&own.seal);
    return has_it;
}

static train_status_t put_rows_back(const char *trial_dir, const snapshot_seal_t *root_seal)
{
    static const char *const names[] = {RESULTS_FILE, SUMMARIES_FILE};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        TRY(lines_put_back(path_join(trial_dir, names[i]).text,
                           json_object_get(root_seal->carried, names[i])));
    return TRAIN_OK;
}

static train_status_t store_manifest(const char *slot, const manifest_t *manifest)
{
    TRY(manifest_store(slot, manifest));
    chmod(path_join(slot, MANIFEST_FILE).text, S_IRUSR | S_IWUSR);
    return TRAIN_OK;
}

/* Leaves `in_memory` empty if the run cannot start from there. */
static train_status_t try_in_memory(const search_t *search, recovered_t *recovered,
                                    const manifest_t *manifest)
{
    const team_t *team = search->team;
    const generation_t *generation = &recovered->generation;
    if (!search->recovery->may_stay_in_memory || generation->ranks != team->size
        || generation->slot < 0)
        return TRAIN_OK;
    path_t slot = snapshot_slot_directory(search->recovery->directory, false, generation->slot);
    bool is_lacking = !has_own_part(team, generation, slot.text)
                      || (team->rank == 0 && store_manifest(slot.text, manifest) != TRAIN_OK);
    TRY(team_find_any(team, &is_lacking));
    if (!is_lacking)
        recovered->in_memory = slot;
    return TRAIN_OK;
}

static train_status_t use(const search_t *search, recovered_t *recovered)
{
    const recovery_t *recovery = search->recovery;
    const team_t *team = search->team;
    path_t staging = path_join(recovery->trial_dir, SCRATCH_PREFIX "snapshot");
    manifest_auto_t manifest = {0};
    double began = clock_now();
    TRY(describe(search, recovered, &manifest));
    TRY(try_in_memory(search, recovered, &manifest));
    bool is_promoted = !*recovered->in_memory.text;
    train_status_t status = is_promoted ? promotion_write_files(recovery, &recovered->generation,
                                                                &search->held, staging.text)
                                        : TRAIN_OK;
    if (team->rank == 0 && status == TRAIN_OK)
        status = put_rows_back(recovery->trial_dir, &recovered->root_seal);
    if (team->rank == 0 && status == TRAIN_OK && is_promoted)
        status = promotion_publish(recovery, &recovered->root_seal, &manifest, staging.text, began);
    if (team->rank == 0 && status != TRAIN_OK)
        path_discard(staging.text);
    return team_agree(team, status);
}

train_status_t snapshots_recover(const recovery_t *recovery, recovered_t *recovered)
{
    AUTO(search_free) search_t search = {recovery, .team = recovery->team};
    TRY(survey(&search));
    const generation_t *generations = (const generation_t *)search.generations.data;
    for (size_t i = 0; i < search.generations.size / sizeof *generations; i++) {
        recovered->generation = generations[i];
        train_status_t status = use(&search, recovered);
        if (status == TRAIN_OK)
            return status;
        snapshot_seal_clear(&recovered->root_seal);
        *recovered = (recovered_t){0};
        if (status != TRAIN_ERR_FORMAT)
            return FAIL(status, "the snapshot of step %" PRId64 " cannot be saved: %s",
                        generations[i].next_step, train_last_error());
        if (search.team->rank == 0)
            say("the snapshot of step %" PRId64 " is not used: %s", generations[i].next_step,
                train_last_error());
    }
    return TRAIN_OK;
}
