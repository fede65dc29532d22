/* Random bits that leave the program's own generators alone. */
#pragma once

#include "base/clock.h"

#include <sys/random.h>
#include <unistd.h>

/* SplitMix64: the same seed gives the same sequence everywhere. */
static inline uint64_t random_next(uint64_t *state)
{
    uint64_t mixed = *state += UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ mixed >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
    return mixed ^ mixed >> 31;
}

static inline uint64_t random_seed(void)
{
    uint64_t seed;
    if (getrandom(&seed, sizeof seed, GRND_NONBLOCK) == sizeof seed)
        return seed;
    seed = (uint64_t)(clock_now() * 1e9) ^ (uint64_t)getpid() << 40;
    return random_next(&seed);
}
