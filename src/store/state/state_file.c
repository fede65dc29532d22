#include "store/state/state_file.h"

#include "formats/crc32c.h"
#include "store/checkpoint/checkpoint.h"

/* The disk works on each such stretch while the next is copied. */
enum {
    STRETCH_BYTES = 32 * CHECKED_BLOCK_BYTES
};

static train_status_t begin(state_file_t *file, const char *path, const buffer_t *header)
{
    buffer_append(&file->header, header->data, header->size);
    TRY(file->header.failed ? FAIL_MEMORY() : TRAIN_OK);
    TRY(checkpoint_create_file(&file->file, path));
    /* Already, so that a lack of room for it shows while there is time to make some. */
    return file_write_at(&file->file, 0, header->data, header->size);
}

train_status_t state_file_create(state_file_t *file, const char *path, const buffer_t *header)
{
    *file = (state_file_t){0};
    train_status_t status = begin(file, path, header);
    return status == TRAIN_OK ? status : state_file_finish(file, status, &(file_seal_t){0});
}

train_status_t state_file_open_in_memory(state_file_t *file, char *memory, const buffer_t *header)
{
    *file = (state_file_t){.in_memory = memory};
    buffer_append(&file->header, header->data, header->size);
    return file->header.failed ? FAIL_MEMORY() : TRAIN_OK;
}

static void end_block(state_file_t *file)
{
    uint64_t block = (file->written - 1) / CHECKED_BLOCK_BYTES;
    checksum_to_digits(file->header.data + CHECKSUMS_OFFSET + block * CHECKSUM_DIGITS,
                       file->block_checksum);
    file->data_checksum = crc32c_combine(file->data_checksum, file->block_checksum,
                                         file->written - block * CHECKED_BLOCK_BYTES);
    file->block_checksum = 0;
}

train_status_t state_file_append(state_file_t *file, const char *data, size_t size)
{
    for (size_t part; size; data += part, size -= part) {
        part = MIN(size, state_file_block_left(file));
        uint32_t checksum = crc32c(file->block_checksum, data, part);
        if (!file->in_memory)
            TRY(file_write_at(&file->file, file->header.size + file->written, data, part));
        file->block_checksum = checksum;
        file->written += part;
        if (file->written % CHECKED_BLOCK_BYTES == 0)
            end_block(file);
        if (file->written % STRETCH_BYTES == 0 && !file->in_memory)
            file_start_sync(&file->file);
    }
    return TRAIN_OK;
}

static train_status_t complete(state_file_t *file, file_seal_t *seal)
{
    if (file->written % CHECKED_BLOCK_BYTES)
        end_block(file);
    uint32_t header_checksum = crc32c(0, file->header.data, file->header.size);
    *seal = (file_seal_t){(int64_t)(file->header.size + file->written),
                          crc32c_combine(header_checksum, file->data_checksum, file->written),
                          header_checksum};
    if (file->in_memory) {
        memcpy(file->in_memory, file->header.data, file->header.size);
        return TRAIN_OK;
    }
    TRY(file_write_at(&file->file, 0, file->header.data, file->header.size));
    return file_sync(&file->file);
}

train_status_t state_file_finish(state_file_t *file, train_status_t status, file_seal_t *seal)
{
    status = file_close(&file->file, status == TRAIN_OK ? complete(file, seal) : status);
    buffer_free(&file->header);
    return status;
}
