/* The pass over a large array of floats, from which its histogram follows. */
#pragma once

#include "formats/attachments/histogram.h"

/* A float's leading bits are its sign, its exponent, and the four bits that choose a bucket. */
enum {
    FLOAT_TRAILING_BITS = 19,
    FLOAT_LEADINGS = 1 << (32 - FLOAT_TRAILING_BITS),
    FLOAT_TALLY_BLOCK = 512,
    FLOAT_TALLY_MOST = 1 << 30 /* values, so that no count overflows */
};

/* How many values had each leading bits. Neighbours are counted apart, so that in a run of equal
 * values none waits for the count of the one before. */
typedef struct float_tally {
    uint32_t counts[FLOAT_LEADINGS][2];
} float_tally_t;

/* Counts every value, and adds it to the totals as histogram_totals_add would, but for rounding.
 * `count` is a multiple of FLOAT_TALLY_BLOCK. */
void float_tally_add(float_tally_t *tally, histogram_totals_t *totals, const float *values,
                     size_t count);
