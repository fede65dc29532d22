#include "store/state/block_reader.h"

#include "formats/crc32c.h"
#include "store/checkpoint/checkpoint.h"

#define NONE UINT64_MAX

static train_status_t turn_to(block_reader_t *reader, const stored_file_t *stored)
{
    if (reader->stored == stored)
        return TRAIN_OK;
    file_close(&reader->opened, TRAIN_ERR_IO);
    reader->stored = NULL;
    reader->kept_block = reader->first_checksum = NONE;
    const inventory_t *inventory = reader->inventory;
    file_t *held = inventory->held ? &inventory->held[stored - inventory->files] : NULL;
    reader->file = held && file_is_open(held) ? held : &reader->opened;
    if (reader->file != held)
        TRY(checkpoint_open_file(reader->file, inventory_text(inventory, stored->path)));
    reader->stored = stored;
    return TRAIN_OK;
}

static train_status_t check(block_reader_t *reader, uint64_t block, const char *data, size_t size)
{
    uint64_t first = block - block % CHECKSUMS_AT_A_TIME;
    uint64_t count =
        MIN(checked_blocks_in(reader->stored->data_bytes) - first, CHECKSUMS_AT_A_TIME);
    if (reader->first_checksum != first)
        TRY(checkpoint_read_range(reader->file, CHECKSUMS_OFFSET + first * CHECKSUM_DIGITS,
                                  reader->checksums, count * CHECKSUM_DIGITS));
    reader->first_checksum = first;
    char digits[CHECKSUM_DIGITS];
    checksum_to_digits(digits, crc32c(0, data, size));
    if (memcmp(digits, reader->checksums + (block - first) * CHECKSUM_DIGITS, sizeof digits) != 0)
        return FAIL(TRAIN_ERR_FORMAT, "%s does not match its checksum", reader->file->path);
    block += reader->stored->first_block;
    if (reader->verified)
        reader->verified[block / 8] |= (uint8_t)(1U << block % 8);
    return TRAIN_OK;
}

static train_status_t read_block(block_reader_t *reader, uint64_t block, char *to, size_t size)
{
    TRY(checkpoint_read_range(reader->file, reader->stored->data_at + block * CHECKED_BLOCK_BYTES,
                              to, size));
    return reader->stored->is_checked ? check(reader, block, to, size) : TRAIN_OK;
}

static train_status_t keep_block(block_reader_t *reader, uint64_t block, size_t size)
{
    if (reader->kept_block == block)
        return TRAIN_OK;
    if (!reader->kept && !(reader->kept = memory_resize(NULL, CHECKED_BLOCK_BYTES)))
        return FAIL_MEMORY();
    reader->kept_block = NONE;
    TRY(read_block(reader, block, reader->kept, size));
    reader->kept_block = block;
    return TRAIN_OK;
}

train_status_t block_reader_read(block_reader_t *reader, size_t file, uint64_t at, char *to,
                                 size_t bytes)
{
    TRY(turn_to(reader, &reader->inventory->files[file]));
    for (size_t taken; bytes; at += taken, to += taken, bytes -= taken) {
        uint64_t block = at / CHECKED_BLOCK_BYTES;
        size_t within = at % CHECKED_BLOCK_BYTES;
        size_t size = MIN(reader->stored->data_bytes - (at - within), CHECKED_BLOCK_BYTES);
        if ((taken = MIN(bytes, size - within)) == size) {
            TRY(read_block(reader, block, to, size));
        } else {
            TRY(keep_block(reader, block, size));
            memcpy(to, reader->kept + within, taken);
        }
    }
    return TRAIN_OK;
}

void block_reader_close(block_reader_t *reader)
{
    file_close(&reader->opened, TRAIN_ERR_IO);
    free(reader->kept);
}
