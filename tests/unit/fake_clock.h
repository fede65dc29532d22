/* A clock that moves only when the test's own thread waits, and then at once. */
#pragma once

#include "base/base.h"

static struct {
    pthread_t owner;
    int64_t began_unix_ns;
    _Atomic int64_t passed_ns;
    void (*on_wait)(void); /* optional: what happens elsewhere in the meantime */
} fake_clock;

static inline int64_t fake_clock_read(clockid_t clock)
{
    bool is_unix = clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE;
    return (is_unix ? fake_clock.began_unix_ns : 1000000000) + fake_clock.passed_ns;
}

static inline void fake_clock_wait(double seconds)
{
    if (!pthread_equal(fake_clock.owner, pthread_self())) {
        usleep(100);
        return;
    }
    fake_clock.passed_ns += (int64_t)ceil(seconds * 1e9);
    if (fake_clock.on_wait)
        fake_clock.on_wait();
}

static inline double fake_clock_passed_s(void)
{
    return (double)fake_clock.passed_ns / 1e9;
}

/* No other thread may be running. */
static inline void fake_clock_start(void)
{
    static const clock_hooks_t hooks = {fake_clock_read, fake_clock_wait};
    fake_clock.owner = pthread_self();
    fake_clock.began_unix_ns = (int64_t)time(NULL) * 1000000000;
    fake_clock.passed_ns = 0;
    fake_clock.on_wait = NULL;
    clock_hooks = &hooks;
}
