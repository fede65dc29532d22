#include "store/state/snapshot.h"

#include "formats/crc32c.h"

/* Other ranks may be making room too, or may take what we have made. */
#define ROOM_PAUSE_S 0.05
enum {
    MOST_TRIES_FOR_ROOM = 4
};

/* No element lies across it. */
static uint64_t first_staged(const snapshot_t *snapshot)
{
    uint64_t bytes = snapshot->share->bytes;
    return MIN(roundup(bytes - MIN(snapshot->staging_bytes, bytes), sizeof(uint64_t)), bytes);
}

bool snapshot_is_staged_whole(const snapshot_t *snapshot)
{
    return !first_staged(snapshot);
}

/* A little at a time, so that it is summed from the cache and the box is read only once. */
static train_status_t copy_and_sum(added_tensor_t *tensor, uint64_t offset, uint64_t bytes,
                                   char *to)
{
    const tensor_memory_t *memory = &tensor->memory;
    const char *name = tensor->entry.name;
    size_t most = memory->copy ? BOUNCE_BYTES : CHECKED_BLOCK_BYTES;
    tensor->checksum = 0;
    TRY(tensor_memory_sum(memory, name, 0, offset, &tensor->checksum));
    for (size_t part; bytes; offset += part, to += part, bytes -= part) {
        part = MIN(bytes, most);
        TRY(tensor_memory_copy(memory, name, offset, to, part, true));
        tensor->checksum = crc32c(tensor->checksum, to, part);
    }
    return tensor_memory_sum(memory, name, offset, tensor->entry.bytes - offset, &tensor->checksum);
}

static train_status_t copy_boxes(snapshot_t *snapshot, bool late)
{
    uint64_t first = first_staged(snapshot);
    snapshot->tally = 0;
    for (size_t i = 0; i < snapshot->share->held.count; i++) {
        held_box_t *held = &snapshot->share->held.all[i];
        if ((held->is_late && snapshot->heeds_fences) != late)
            continue;
        uint64_t unstaged = MIN(MAX(held->at, first) - held->at, held->bytes);
        uint64_t offset = held->skipped + unstaged, bytes = held->bytes - unstaged;
        char *to = bytes ? snapshot->staged + (held->at + unstaged - first) : NULL;
        if (held->weight && snapshot->compares) {
            TRY(copy_and_sum(&held->tensor, offset, bytes, to));
            snapshot->tally += replica_tally(held);
        } else if (bytes) {
            TRY(tensor_memory_copy(&held->tensor.memory, held->tensor.entry.name, offset, to, bytes,
                                   true));
        }
    }
    return TRAIN_OK;
}

train_status_t snapshot_copy_early(snapshot_t *snapshot)
{
    return copy_boxes(snapshot, false);
}

train_status_t snapshot_copy_late(snapshot_t *snapshot)
{
    return copy_boxes(snapshot, true);
}

/* For an operation that has given `status`: is it worth another try? */
static bool has_made_room(snapshot_t *snapshot, train_status_t status, int *tries)
{
    if (status != TRAIN_ERR_IO || !errno_is_lack_of_room() || ++*tries == MOST_TRIES_FOR_ROOM)
        return false;
    clock_sleep((*tries - 1) * ROOM_PAUSE_S);
    snapshot->make_room(snapshot->data, true);
    return true;
}

static train_status_t open_file(snapshot_t *snapshot)
{
    if (file_is_open(&snapshot->file.file))
        return TRAIN_OK;
    snapshot->make_room(snapshot->data, false);
    train_status_t status;
    int tries = 0;
    do
        status = state_file_create(&snapshot->file, snapshot->path.text, &snapshot->share->header);
    while (has_made_room(snapshot, status, &tries));
    return status;
}

/* In the bytes that are about to be written, while they are in the cache for their checksum. */
static void look_for_nans(snapshot_t *snapshot, const char *bytes, size_t size)
{
    uint64_t start = snapshot->file.written, end = start + size;
    for (; snapshot->next_piece < snapshot->share->pieces.count; snapshot->next_piece++) {
        const tensor_entry_t *entry =
            &snapshot->share->pieces.all[snapshot->next_piece].tensor.entry;
        uint64_t from = MAX(entry->at, start), to = MIN(entry->at + entry->bytes, end);
        if (from < to && dtype_has_nan(entry->dtype, bytes + (from - start), to - from)) {
            buffer_append_packed(&snapshot->nan_names,
                                 given_name(entry->name, entry->is_per_rank).text);
        } else if (entry->at + entry->bytes > end) {
            return;
        }
    }
}

static train_status_t write_bytes(void *data, const char *bytes, size_t size)
{
    snapshot_t *snapshot = data;
    train_status_t status = snapshot->go_on(snapshot->data);
    for (size_t part; size && status == TRAIN_OK; bytes += part, size -= part) {
        part = MIN(size, state_file_block_left(&snapshot->file));
        look_for_nans(snapshot, bytes, part);
        int tries = 0;
        do
            status = state_file_append(&snapshot->file, bytes, part);
        while (has_made_room(snapshot, status, &tries));
    }
    return status;
}

train_status_t snapshot_write_unstaged(snapshot_t *snapshot)
{
    uint64_t end = first_staged(snapshot);
    TRY(end ? open_file(snapshot) : TRAIN_OK);
    for (size_t i = 0; i < snapshot->share->pieces.count; i++) {
        const added_tensor_t *piece = &snapshot->share->pieces.all[i].tensor;
        const tensor_entry_t *entry = &piece->entry;
        if (entry->at < end)
            TRY(tensor_memory_visit(&piece->memory, entry->name, 0,
                                    MIN(entry->bytes, end - entry->at), write_bytes, snapshot));
    }
    return TRAIN_OK;
}

train_status_t snapshot_finish(snapshot_t *snapshot, train_status_t status, file_seal_t *seal)
{
    if (status == TRAIN_OK)
        status = open_file(snapshot);
    if (status == TRAIN_OK)
        status = tensor_memory_visit(&(tensor_memory_t){.data = snapshot->staged}, "", 0,
                                     snapshot->share->bytes - first_staged(snapshot), write_bytes,
                                     snapshot);
    if (status == TRAIN_OK && snapshot->nan_names.failed)
        status = FAIL_MEMORY();
    status = state_file_finish(&snapshot->file, status, seal);
    /* NFS tells of it only now. That is too late for this save, but not for the next. */
    if (status == TRAIN_ERR_IO && errno_is_lack_of_room())
        snapshot->make_room(snapshot->data, true);
    return status;
}

static bool is_compared_late(const held_box_t *held)
{
    return held->is_late && held->weight;
}

train_status_t snapshot_list_remains(const snapshot_t *snapshot, tensor_list_t *remains)
{
    const share_t *share = snapshot->share;
    if (!ARRAY_RESERVE(remains->all, remains->capacity, share->held.count))
        return FAIL_MEMORY();
    for (size_t i = 0; i < share->held.count; i++)
        if (is_compared_late(&share->held.all[i]))
            remains->all[remains->count++] = share->held.all[i].tensor;
    for (size_t i = 0; i < share->pieces.count; i++) {
        added_tensor_t piece = share->pieces.all[i].tensor;
        if (is_compared_late(&share->held.all[share->pieces.all[i].held]))
            continue;
        bool is_staged = piece.entry.bytes && snapshot_is_staged_whole(snapshot);
        piece.memory =
            (tensor_memory_t){.data = is_staged ? snapshot->staged + piece.entry.at : NULL};
        remains->all[remains->count++] = piece;
    }
    return TRAIN_OK;
}
