/* Random numbers that follow from a seed alone, so that every rank and every run gets the same. */
#ifndef RANDOM_H
#define RANDOM_H

#include <stdint.h>

/* From 0 to below 1. */
static inline float random_fraction(uint64_t *state)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (float)(*state >> 40) / 0x1p24F;
}

#endif
