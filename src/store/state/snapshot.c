#include "store/state/snapshot.h"

static uint64_t first_staged(const snapshot_t *snapshot)
{
    return snapshot->share->bytes - snapshot->staged_bytes;
}

static train_status_t open_file(snapshot_t *snapshot)
{
    if (file_is_open(&snapshot->file.file))
        return TRAIN_OK;
    /* Whichever rank is first makes it, so that none waits for another. */
    train_status_t status = directory_create_alone(path_parent(snapshot->path.text).text);
    if (status != TRAIN_OK && errno != EEXIST)
        return status;
    return state_file_create(&snapshot->file, snapshot->path.text, &snapshot->share->header);
}

static train_status_t write_bytes(void *data, const char *bytes, size_t size)
{
    snapshot_t *snapshot = data;
    TRY(snapshot->go_on(snapshot->data));
    return state_file_append(&snapshot->file, bytes, size);
}

static train_status_t write_unstaged(snapshot_t *snapshot)
{
    uint64_t end = first_staged(snapshot);
    TRY(end ? open_file(snapshot) : TRAIN_OK);
    for (size_t i = 0; i < snapshot->share->pieces.count; i++) {
        const added_tensor_t *piece = &snapshot->share->pieces.all[i];
        const tensor_entry_t *entry = &piece->entry;
        if (entry->at < end)
            TRY(tensor_memory_visit(&piece->memory, entry->name, 0,
                                    MIN(entry->bytes, end - entry->at), write_bytes, snapshot));
    }
    return TRAIN_OK;
}

static train_status_t stage(snapshot_t *snapshot, bool fenced)
{
    uint64_t first = first_staged(snapshot);
    for (size_t i = 0; i < snapshot->share->pieces.count; i++) {
        const added_tensor_t *piece = &snapshot->share->pieces.all[i];
        uint64_t from = MAX(piece->entry.at, first), end = piece->entry.at + piece->entry.bytes;
        if (piece->is_fenced == fenced && from < end)
            TRY(tensor_memory_copy(&piece->memory, piece->entry.name, from - piece->entry.at,
                                   snapshot->staged + (from - first), end - from, true));
    }
    return TRAIN_OK;
}

train_status_t snapshot_take(snapshot_t *snapshot)
{
    TRY(write_unstaged(snapshot));
    return stage(snapshot, false);
}

train_status_t snapshot_take_fenced(snapshot_t *snapshot)
{
    return stage(snapshot, true);
}

train_status_t snapshot_finish(snapshot_t *snapshot, train_status_t status, file_seal_t *seal)
{
    if (status == TRAIN_OK)
        status = open_file(snapshot);
    if (status == TRAIN_OK)
        status = tensor_memory_visit(&(tensor_memory_t){.data = snapshot->staged}, "", 0,
                                     snapshot->staged_bytes, write_bytes, snapshot);
    return state_file_finish(&snapshot->file, status, seal);
}
