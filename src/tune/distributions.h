/* The few distributions that spaces and searchers need. */
#pragma once

#include "base/base.h"
#include "base/random.h"

/* From 0 to below 1. */
static inline double share_of_bits(uint64_t bits)
{
    return (double)(bits >> 11) * 0x1p-53;
}

static inline double random_share(uint64_t *state)
{
    return share_of_bits(random_next(state));
}

static inline size_t random_below(uint64_t *state, size_t count)
{
    return (size_t)(random_share(state) * (double)count);
}

/* A stream for each index, that does not depend on those before it. */
static inline uint64_t random_stream(int64_t seed, int64_t index)
{
    uint64_t state = (uint64_t)seed;
    state = random_next(&state) ^ (uint64_t)index;
    return random_next(&state);
}

double random_normal(uint64_t *state);
double normal_below(double x);

/* Each gives the value with that share of the distribution below it. */
double normal_quantile(double share);
double beta_quantile(double share, double a, double b);
