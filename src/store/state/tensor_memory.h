/* Where the elements of a tensor lie in this process, which may be somewhere that only the
 * program's own function can reach. */
#pragma once

#include "platform/gpu/device_memory.h"

/* How much of such memory passes through the host at a time. */
enum {
    BOUNCE_BYTES = 4 << 20
};

typedef struct tensor_memory {
    char *data;
    int (*copy)(void *to, const void *from, size_t bytes, bool to_host, void *user); /* or NULL */
    void *user;
} tensor_memory_t;

static inline bool tensor_memory_is_on_device(const tensor_memory_t *memory)
{
    return memory->copy == device_copy;
}

static inline train_status_t tensor_memory_check(const tensor_memory_t *memory, const char *name,
                                                 int code)
{
    return code ? FAIL(TRAIN_ERR_IO, "the %s of \"%.200s\" failed, with %d",
                       tensor_memory_is_on_device(memory) ? "driver's copy" : "copy function", name,
                       code)
                : TRAIN_OK;
}

/* Between the bytes at `offset` and `host`, in either direction. `name` is for the error. */
static inline train_status_t tensor_memory_copy(const tensor_memory_t *memory, const char *name,
                                                uint64_t offset, void *host, size_t bytes,
                                                bool to_host)
{
    void *own = memory->data + offset, *to = to_host ? host : own, *from = to_host ? own : host;
    if (!memory->copy) {
        memcpy(to, from, bytes);
        return TRAIN_OK;
    }
    return tensor_memory_check(memory, name, memory->copy(to, from, bytes, to_host, memory->user));
}

/* The same to the host. From a device it has arrived only after devices_wait. */
static inline train_status_t tensor_memory_begin_copy(const tensor_memory_t *memory,
                                                      const char *name, uint64_t offset, void *host,
                                                      size_t bytes)
{
    return tensor_memory_is_on_device(memory) ? tensor_memory_check(
               memory, name, device_begin_copy(host, memory->data + offset, bytes, memory->user))
                                              : tensor_memory_copy(memory, name, offset, host,
                                                                   bytes, true);
}

typedef train_status_t (*take_bytes_f)(void *taker, const char *bytes, size_t size);

/* Shows a range of it to `take`, in order, as host memory. */
train_status_t tensor_memory_visit(const tensor_memory_t *memory, const char *name, uint64_t offset,
                                   uint64_t bytes, take_bytes_f take, void *taker);
/* Continues *checksum over a range of it. */
train_status_t tensor_memory_sum(const tensor_memory_t *memory, const char *name, uint64_t offset,
                                 uint64_t bytes, uint32_t *checksum);
