#include "store/origin/preview.h"

static train_status_t share_manifest(manifest_t *manifest, const team_t *team, const char *path)
{
    TRY(team_agree(team, team->rank ? TRAIN_OK : manifest_load(path, manifest)));
    json_auto_t *told = json_incref(manifest->source);
    TRY(team_broadcast_json(team, &told));
    return team_agree(team, team->rank ? schema_read(&manifest_schema, manifest, told) : TRAIN_OK);
}

static train_status_t load_inventory(preview_t *preview, const team_t *team, const char *path)
{
    const manifest_t *manifest = &preview->manifest;
    bool has_state = manifest_count_state_files(manifest);
    if (has_state && !preview->some_are_blind)
        return inventory_load_together(team, path, manifest, &preview->inventory);
    train_status_t status = team_agree(
        team, team->rank ? TRAIN_OK : inventory_load(path, manifest, &preview->inventory));
    preview->unreadable = error_save(has_state ? TRAIN_OK : status);
    return has_state ? status : TRAIN_OK;
}

train_status_t preview_load(preview_t *preview, const team_t *team, const char *path,
                            bool has_manifest)
{
    TRY(has_manifest ? share_manifest(&preview->manifest, team, path) : TRAIN_OK);
    preview->some_are_blind = !path_is_directory(path);
    TRY(team_find_any(team, &preview->some_are_blind));
    TRY(load_inventory(preview, team, path));
    TRY(team_broadcast_bytes(team, &preview->inventory.packed));
    inventory_unpack(&preview->inventory);
    return TRAIN_OK;
}

void preview_clear(preview_t *preview)
{
    manifest_clear(&preview->manifest);
    inventory_free(&preview->inventory);
    init_names_clear(&preview->init_names);
    free(preview->restored);
    *preview = (preview_t){0};
}
