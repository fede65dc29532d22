#include "store/state/capture.h"

#include "formats/crc32c.h"

/* Other ranks may be making room too, or may take what we have made. */
#define ROOM_PAUSE_S 0.05
enum {
    MOST_TRIES_FOR_ROOM = 4
};

/* No element lies across it. */
static uint64_t first_staged(const capture_t *capture)
{
    uint64_t bytes = capture->share->bytes;
    return MIN(roundup(bytes - MIN(capture->staging_bytes, bytes), sizeof(uint64_t)), bytes);
}

bool capture_is_staged_whole(const capture_t *capture)
{
    return !first_staged(capture);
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

static train_status_t begin_copies(capture_t *capture, bool late, bool *must_wait)
{
    uint64_t first = first_staged(capture);
    capture->tally = 0;
    for (size_t i = 0; i < capture->share->held.count; i++) {
        held_box_t *held = &capture->share->held.all[i];
        if ((held->is_late && capture->heeds_fences) != late)
            continue;
        uint64_t unstaged = MIN(MAX(held->at, first) - held->at, held->bytes);
        uint64_t offset = held->skipped + unstaged, bytes = held->bytes - unstaged;
        char *to = bytes ? capture->staged + (held->at + unstaged - first) : NULL;
        if (held->weight && capture->compares) {
            TRY(copy_and_sum(&held->tensor, offset, bytes, to));
            capture->tally += replica_tally(held);
        } else if (bytes) {
            *must_wait |= tensor_memory_is_on_device(&held->tensor.memory);
            TRY(tensor_memory_begin_copy(&held->tensor.memory, held->tensor.entry.name, offset, to,
                                         bytes));
        }
    }
    return TRAIN_OK;
}

/* Even after a failure, nothing may still be on its way into the staging memory. */
static train_status_t copy_boxes(capture_t *capture, bool late)
{
    bool must_wait = false;
    saved_error_t begun = error_save(begin_copies(capture, late, &must_wait));
    train_status_t arrived = must_wait ? devices_wait() : TRAIN_OK;
    return begun.status == TRAIN_OK ? arrived : error_restore(&begun);
}

train_status_t capture_copy_early(capture_t *capture)
{
    return copy_boxes(capture, false);
}

train_status_t capture_copy_late(capture_t *capture)
{
    return copy_boxes(capture, true);
}

/* For an operation that has given `status`: is it worth another try? */
static bool has_made_room(capture_t *capture, train_status_t status, int *tries)
{
    if (status != TRAIN_ERR_IO || !errno_is_lack_of_room() || ++*tries == MOST_TRIES_FOR_ROOM)
        return false;
    clock_sleep((*tries - 1) * ROOM_PAUSE_S);
    capture->make_room(capture->data, true);
    return true;
}

static train_status_t open_file(capture_t *capture)
{
    if (file_is_open(&capture->file.file))
        return TRAIN_OK;
    capture->make_room(capture->data, false);
    train_status_t status;
    int tries = 0;
    do
        status = state_file_create(&capture->file, capture->path.text, &capture->share->header);
    while (has_made_room(capture, status, &tries));
    return status;
}

/* In the bytes that are about to be written, while they are in the cache for their checksum. */
static void look_for_nans(capture_t *capture, const char *bytes, size_t size)
{
    uint64_t start = capture->file.written, end = start + size;
    for (; capture->next_piece < capture->share->pieces.count; capture->next_piece++) {
        const tensor_entry_t *entry = &capture->share->pieces.all[capture->next_piece].tensor.entry;
        uint64_t from = MAX(entry->at, start), to = MIN(entry->at + entry->bytes, end);
        if (from < to && dtype_has_nan(entry->dtype, bytes + (from - start), to - from)) {
            buffer_append_packed(&capture->nan_names,
                                 given_name(entry->name, entry->is_per_rank).text);
        } else if (entry->at + entry->bytes > end) {
            return;
        }
    }
}

static train_status_t write_bytes(void *data, const char *bytes, size_t size)
{
    capture_t *capture = data;
    train_status_t status = capture->go_on(capture->data);
    for (size_t part; size && status == TRAIN_OK; bytes += part, size -= part) {
        part = MIN(size, state_file_block_left(&capture->file));
        look_for_nans(capture, bytes, part);
        int tries = 0;
        do
            status = state_file_append(&capture->file, bytes, part);
        while (has_made_room(capture, status, &tries));
    }
    return status;
}

train_status_t capture_write_unstaged(capture_t *capture)
{
    uint64_t end = first_staged(capture);
    TRY(end ? open_file(capture) : TRAIN_OK);
    for (size_t i = 0; i < capture->share->pieces.count; i++) {
        const added_tensor_t *piece = &capture->share->pieces.all[i].tensor;
        const tensor_entry_t *entry = &piece->entry;
        if (entry->at < end)
            TRY(tensor_memory_visit(&piece->memory, entry->name, 0,
                                    MIN(entry->bytes, end - entry->at), write_bytes, capture));
    }
    return TRAIN_OK;
}

static train_status_t write_staged(capture_t *capture, train_status_t status, file_seal_t *seal)
{
    if (status == TRAIN_OK)
        status = tensor_memory_visit(&(tensor_memory_t){.data = capture->staged}, "", 0,
                                     capture->share->bytes - first_staged(capture), write_bytes,
                                     capture);
    if (status == TRAIN_OK && capture->nan_names.failed)
        status = FAIL_MEMORY();
    return state_file_finish(&capture->file, status, seal);
}

train_status_t capture_finish_in_place(capture_t *capture, file_seal_t *seal)
{
    const buffer_t *header = &capture->share->header;
    return write_staged(
        capture, state_file_open_in_memory(&capture->file, capture->staged - header->size, header),
        seal);
}

train_status_t capture_finish(capture_t *capture, train_status_t status, file_seal_t *seal)
{
    status = write_staged(capture, status == TRAIN_OK ? open_file(capture) : status, seal);
    /* NFS tells of it only now. That is too late for this save, but not for the next. */
    if (status == TRAIN_ERR_IO && errno_is_lack_of_room())
        capture->make_room(capture->data, true);
    return status;
}

static bool is_compared_late(const held_box_t *held)
{
    return held->is_late && held->weight;
}

train_status_t capture_list_remains(const capture_t *capture, tensor_list_t *remains)
{
    const share_t *share = capture->share;
    if (!ARRAY_RESERVE(remains->all, remains->capacity, share->held.count))
        return FAIL_MEMORY();
    for (size_t i = 0; i < share->held.count; i++)
        if (is_compared_late(&share->held.all[i]))
            remains->all[remains->count++] = share->held.all[i].tensor;
    for (size_t i = 0; i < share->pieces.count; i++) {
        added_tensor_t piece = share->pieces.all[i].tensor;
        if (is_compared_late(&share->held.all[share->pieces.all[i].held]))
            continue;
        bool is_staged = piece.entry.bytes && capture_is_staged_whole(capture);
        piece.memory =
            (tensor_memory_t){.data = is_staged ? capture->staged + piece.entry.at : NULL};
        remains->all[remains->count++] = piece;
    }
    return TRAIN_OK;
}
