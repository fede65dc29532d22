/* Clocks, in seconds unless a name says otherwise. */
#pragma once

#include <stdint.h>
#include <time.h>

/* The seam through which a test takes over time: it gives every clock's reading, and is told of
 * every wait in place of that being waited. NULL outside tests. */
typedef struct clock_hooks {
    int64_t (*read_ns)(clockid_t clock);
    void (*wait)(double seconds);
} clock_hooks_t;

extern const clock_hooks_t *clock_hooks;

static inline int64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    if (clock_hooks)
        return clock_hooks->read_ns(clock);
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline double clock_seconds(clockid_t clock)
{
    return (double)clock_ns(clock) / 1e9;
}

/* For intervals. It means nothing on another host. */
static inline double clock_now(void)
{
    return clock_seconds(CLOCK_MONOTONIC);
}

static inline int64_t clock_coarse_ms(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000 + (int64_t)((uint32_t)now.tv_nsec / 1000000);
}

/* clock_now as of the kernel's last tick: a few milliseconds behind, and nearly free to read. */
static inline int64_t clock_now_ms(void)
{
    return clock_coarse_ms(CLOCK_MONOTONIC_COARSE);
}

/* The same for Unix time, which may jump either way. */
static inline int64_t clock_unix_ms(void)
{
    return clock_coarse_ms(CLOCK_REALTIME_COARSE);
}

static inline double clock_unix(void)
{
    int64_t whole_ms = clock_ns(CLOCK_REALTIME_COARSE) / 1000000;
    return (double)whole_ms / 1000;
}

static inline struct timespec clock_interval(double seconds)
{
    time_t whole = (time_t)seconds;
    return (struct timespec){whole, (long)((seconds - (double)whole) * 1e9)};
}

/* A signal may cut it short. */
static inline void clock_sleep(double seconds)
{
    struct timespec interval = clock_interval(seconds);
    if (clock_hooks)
        clock_hooks->wait(seconds);
    else
        nanosleep(&interval, NULL);
}
