#include "store/state/staging.h"

#include "platform/gpu/device_memory.h"

#include <sys/mman.h>

enum {
    SMALLEST_PAGE_BYTES = 4096,
    WARMED_AT_ONCE_BYTES = 8 << 20
};

static void *map(const staging_t *staging, size_t size)
{
    if (fault_fires("alloc", ""))
        return MAP_FAILED;
    if (staging->memory)
        return mremap(staging->memory, staging->size, size, MREMAP_MAYMOVE);
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

train_status_t staging_resize(staging_t *staging, size_t size)
{
    worker_stop(&staging->toucher, INFINITY);
    if (size == staging->size)
        return TRAIN_OK;
    devices_unpin(staging->memory);
    char *memory = size ? map(staging, size) : MAP_FAILED;
    if (memory == MAP_FAILED) {
        if (staging->memory)
            munmap(staging->memory, staging->size);
        *staging = (staging_t){0};
        return size ? FAIL_MEMORY() : TRAIN_OK;
    }
    madvise(memory, size, MADV_HUGEPAGE);
    /* Or each fork of a data loader would make the next save copy every page twice. */
    madvise(memory, size, MADV_DONTFORK);
    *staging = (staging_t){.memory = memory, .size = size};
    return TRAIN_OK;
}

void staging_set_idle(staging_t *staging)
{
    if (staging->memory && staging->yields)
        madvise(staging->memory, staging->size, MADV_FREE);
}

static void *touch(void *data)
{
    staging_t *staging = data;
    thread_run_behind();
    for (size_t at = 0, end; at < staging->size && worker_sleep(&staging->toucher, 0); at = end) {
        /* Giving back a part of a huge page would split it. */
        uintptr_t start = (uintptr_t)staging->memory;
        end = MIN(roundup(start + at + 1, WARMED_AT_ONCE_BYTES) - start, staging->size);
        for (size_t page = at; page < end; page += SMALLEST_PAGE_BYTES)
            staging->memory[page] = 0;
        if (staging->yields)
            madvise(staging->memory + at, end - at, MADV_FREE);
    }
    return NULL;
}

void staging_warm(staging_t *staging)
{
    staging->toucher = (worker_t){0};
    worker_start(&staging->toucher, "warm", touch, staging); /* or the first save is slower */
}
