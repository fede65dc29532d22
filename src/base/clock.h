/* Clocks, in seconds unless a name says otherwise. */
#pragma once

#include <stdint.h>
#include <time.h>

static inline double clock_seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static inline int64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* For intervals. It means nothing on another host. */
static inline double clock_now(void)
{
    return clock_seconds(CLOCK_MONOTONIC);
}

/* Unix time as of the kernel's last tick: a few milliseconds behind, and nearly free to read. */
static inline int64_t clock_unix_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    return (int64_t)now.tv_sec * 1000 + (int64_t)((uint32_t)now.tv_nsec / 1000000);
}

static inline double clock_unix(void)
{
    return (double)clock_unix_ms() / 1000;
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
    nanosleep(&interval, NULL);
}
