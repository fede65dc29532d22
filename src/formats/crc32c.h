/* CRC-32C (Castagnoli). Start from 0; pass a result back in to continue it. */
#pragma once

#include "base/base.h"

/* Uses the CPU's instruction where it has one. */
uint32_t crc32c(uint32_t crc, const void *data, size_t size);
uint32_t crc32c_portable(uint32_t crc, const void *data, size_t size);

/* That of two runs of bytes, one after the other, from that of each. */
uint32_t crc32c_combine(uint32_t first, uint32_t second, uint64_t second_size);
