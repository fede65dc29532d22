#include "cli/cli.h"

#include <sys/mman.h>

enum {
    HUGE_PAGE_BYTES = 2 << 20,
    LARGEST_PIECE = 64 << 10,
    /* JSON values hold nothing wider than a pointer or a double. */
    ALIGNMENT = sizeof(double)
};

static _Thread_local char *next;
static _Thread_local size_t left;

static void *allocate(size_t size)
{
    if (size > LARGEST_PIECE)
        return malloc(size);
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (size > left) {
        char *block = aligned_alloc(HUGE_PAGE_BYTES, HUGE_PAGE_BYTES);
        if (!block)
            return NULL;
        madvise(block, HUGE_PAGE_BYTES, MADV_HUGEPAGE);
        next = block;
        left = HUGE_PAGE_BYTES;
    }
    next += size;
    left -= size;
    return next - size;
}

static void keep(void *piece)
{
    (void)piece;
}

void json_arena_install(void)
{
    json_set_alloc_funcs(allocate, keep);
}
