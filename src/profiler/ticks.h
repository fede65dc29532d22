/* The cheapest clock that all of a host's cores agree on. Its rate is never assumed: two anchors
 * tie it to nanoseconds. */
#pragma once

#include "base/base.h"

extern atomic_bool ticks_count_cycles;

/* Not before the first call of anchor_now, which chooses the clock. */
static inline uint64_t ticks_now(void)
{
#ifdef __x86_64__
    if (__builtin_expect(atomic_load_explicit(&ticks_count_cycles, memory_order_relaxed), 1))
        return __builtin_ia32_rdtsc();
#endif
    return (uint64_t)clock_ns(CLOCK_MONOTONIC);
}

typedef struct anchor {
    uint64_t ticks;
    int64_t ns; /* of the monotonic clock */
} anchor_t;

anchor_t anchor_now(void);
