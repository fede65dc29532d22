#include "profiler/ticks.h"

#include "platform/process.h"

enum {
    ANCHOR_TRIES = 5
};

atomic_bool ticks_count_cycles;

/* The kernel keeps time by the cycle counter only if that is steady, and the same on every core. */
static void choose_clock(void)
{
    char source[16];
    atomic_store(
        &ticks_count_cycles,
        kernel_file_read("/sys/devices/system/clocksource/clocksource0/current_clocksource", source,
                         sizeof source)
            && text_equals(source, "tsc\n"));
}

anchor_t anchor_now(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose_clock);
    /* The thread may be preempted between the readings, so the closest pair counts. */
    anchor_t best = {0};
    uint64_t least_gap = UINT64_MAX;
    for (int i = 0; i < ANCHOR_TRIES; i++) {
        uint64_t before = ticks_now();
        int64_t ns = clock_ns(CLOCK_MONOTONIC);
        uint64_t gap = ticks_now() - before;
        if (gap <= least_gap) {
            least_gap = gap;
            best = (anchor_t){before + gap / 2, ns};
        }
    }
    return best;
}
