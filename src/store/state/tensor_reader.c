#include "store/state/tensor_reader.h"

#include "store/state/block_reader.h"

typedef struct transfer {
    const stored_piece_t *piece;
    const wanted_box_t *wanted;
} transfer_t;

typedef struct reading {
    block_reader_t blocks;
    LIST_OF(transfer_t) transfers;
    char *bounce; /* two of BOUNCE_BYTES: as stored, and as converted */
} reading_t;

static void reading_close(reading_t *reading)
{
    block_reader_close(&reading->blocks);
    free(reading->transfers.all);
    free(reading->bounce);
}

static train_status_t add_transfers(reading_t *reading, const wanted_box_t *wanted)
{
    piece_range_t pieces =
        inventory_pieces_for(reading->blocks.inventory, wanted->tensor, &wanted->box);
    for (const stored_piece_t *piece = pieces.first; piece < pieces.end; piece++) {
        box_t shared;
        if ((wanted->is_shared_out && !file_range_has(wanted->own_files, piece->file))
            || !box_intersect(&piece->box, &wanted->box, &shared))
            continue;
        if (!ARRAY_RESERVE(reading->transfers.all, reading->transfers.capacity,
                           reading->transfers.count + 1))
            return FAIL_MEMORY();
        reading->transfers.all[reading->transfers.count++] = (transfer_t){piece, wanted};
    }
    return TRAIN_OK;
}

static int compare_transfers(const void *left, const void *right)
{
    const stored_piece_t *a = ((const transfer_t *)left)->piece,
                         *b = ((const transfer_t *)right)->piece;
    return a->file != b->file ? (a->file < b->file ? -1 : 1) : (a->at > b->at) - (a->at < b->at);
}

/* `from` counts elements in the piece, and `to` in the wanted box. */
static train_status_t read_run(reading_t *reading, const transfer_t *transfer, uint64_t from,
                               uint64_t to, size_t count)
{
    const wanted_box_t *wanted = transfer->wanted;
    const stored_piece_t *piece = transfer->piece;
    train_dtype_t stored = dtype_or_byte(wanted->tensor->dtype);
    size_t from_size = dtype_size(stored), to_size = dtype_size(wanted->dtype);
    if (stored == wanted->dtype && !wanted->memory.copy)
        return block_reader_read(&reading->blocks, piece->file, piece->at + from * from_size,
                                 wanted->memory.data + to * to_size, count * to_size);

    if (!reading->bounce && !(reading->bounce = memory_resize(NULL, 2 * BOUNCE_BYTES)))
        return FAIL_MEMORY();
    char *converted = stored == wanted->dtype ? reading->bounce : reading->bounce + BOUNCE_BYTES;
    for (size_t part; count; from += part, to += part, count -= part) {
        part = MIN(count, BOUNCE_BYTES / MAX(from_size, to_size));
        TRY(block_reader_read(&reading->blocks, piece->file, piece->at + from * from_size,
                              reading->bounce, part * from_size));
        if (stored != wanted->dtype
            && dtype_convert(converted, wanted->dtype, reading->bounce, stored, part)
            && wanted->overflows)
            *wanted->overflows = true;
        TRY(tensor_memory_copy(&wanted->memory,
                               inventory_text(reading->blocks.inventory, wanted->tensor->name),
                               to * to_size, converted, part * to_size, false));
    }
    return TRAIN_OK;
}

train_status_t tensors_read(const inventory_t *inventory, const wanted_box_t *wanted, size_t count,
                            uint8_t *verified)
{
    AUTO(reading_close) reading_t reading = {.blocks = {.inventory = inventory}};
    reading.blocks.verified = verified;
    for (size_t i = 0; i < count; i++)
        TRY(add_transfers(&reading, &wanted[i]));
    ARRAY_SORT(reading.transfers.all, reading.transfers.count, compare_transfers);
    for (size_t i = 0; i < reading.transfers.count; i++) {
        const transfer_t *transfer = &reading.transfers.all[i];
        const box_t *stored = &transfer->piece->box, *box = &transfer->wanted->box;
        box_t shared;
        box_intersect(stored, box, &shared);
        for (box_walk_t walk = box_walk_start(&shared, stored, box); walk.left;
             box_walk_next(&walk))
            TRY(read_run(&reading, transfer, (uint64_t)walk.from[0], (uint64_t)walk.from[1],
                         (size_t)walk.length));
    }
    return TRAIN_OK;
}
