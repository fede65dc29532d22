/* Raw deflate streams and CRC-32, whatever functions of zlib's names the program has. */
#pragma once

#include "base/base.h"

typedef struct deflater deflater_t;

train_status_t deflater_create(deflater_t **deflater);
/* Appends to `out` what is ready. `is_last` ends the stream. */
train_status_t deflater_add(deflater_t *deflater, const void *data, size_t size, bool is_last,
                            buffer_t *out);
void deflater_destroy(deflater_t *deflater);

/* Start `crc` at 0. A deflater must have been created before. */
uint32_t deflate_crc32(uint32_t crc, const void *data, size_t size);
