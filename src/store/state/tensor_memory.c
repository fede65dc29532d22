#include "store/state/tensor_memory.h"

#include "formats/crc32c.h"

train_status_t tensor_memory_visit(const tensor_memory_t *memory, const char *name, uint64_t offset,
                                   uint64_t bytes, take_bytes_f take, void *taker)
{
    if (!bytes)
        return TRAIN_OK;
    AUTO_FREE char *bounce = memory->copy ? memory_resize(NULL, MIN(bytes, BOUNCE_BYTES)) : NULL;
    if (memory->copy && !bounce)
        return FAIL_MEMORY();
    for (uint64_t end = offset + bytes; offset < end; offset += BOUNCE_BYTES) {
        size_t size = MIN(end - offset, BOUNCE_BYTES);
        TRY(bounce ? tensor_memory_copy(memory, name, offset, bounce, size, true) : TRAIN_OK);
        TRY(take(taker, bounce ? bounce : memory->data + offset, size));
    }
    return TRAIN_OK;
}

static train_status_t add_to_checksum(void *checksum, const char *bytes, size_t size)
{
    *(uint32_t *)checksum = crc32c(*(uint32_t *)checksum, bytes, size);
    return TRAIN_OK;
}

train_status_t tensor_memory_sum(const tensor_memory_t *memory, const char *name, uint64_t offset,
                                 uint64_t bytes, uint32_t *checksum)
{
    return tensor_memory_visit(memory, name, offset, bytes, add_to_checksum, checksum);
}
