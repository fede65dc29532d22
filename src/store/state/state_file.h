/* Writes a rank's file of a checkpoint. The data comes first, in order, and is summed on its way;
 * the header, which holds the checksums, comes last. */
#pragma once

#include "formats/tensors/safetensors.h"

/* What the manifest says of it. */
typedef struct file_seal {
    int64_t size, crc32c, header_crc32c;
} file_seal_t;

/* Closed when zeroed. */
typedef struct state_file {
    file_t file;
    char *in_memory; /* or else where the file lies, with its data in place already */
    buffer_t header;
    uint64_t written; /* of the data */
    uint32_t block_checksum, data_checksum;
} state_file_t;

/* `header` is from safetensors_format. After a failure it may be called again. */
train_status_t state_file_create(state_file_t *file, const char *path, const buffer_t *header);
/* For one whose data only has to be summed. */
train_status_t state_file_open_in_memory(state_file_t *file, char *memory, const buffer_t *header);
static inline size_t state_file_block_left(const state_file_t *file)
{
    return CHECKED_BLOCK_BYTES - file->written % CHECKED_BLOCK_BYTES;
}

/* One that lies within a block may be repeated after a failure. */
train_status_t state_file_append(state_file_t *file, const char *data, size_t size);
/* If `status` is a success, it makes the file whole and durable. It closes it in any case. */
train_status_t state_file_finish(state_file_t *file, train_status_t status, file_seal_t *seal);
