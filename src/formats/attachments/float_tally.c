/* The sums must be taken in order, so each value costs the latency of one addition. All else is
 * arranged to fit beside that. */
#include "formats/attachments/float_tally.h"

enum {
    LANES = 4
};

typedef float floats_t __attribute__((vector_size(LANES * sizeof(float))));
typedef double doubles_t __attribute__((vector_size(LANES * sizeof(double))));
typedef double pair_t __attribute__((vector_size(2 * sizeof(double))));

static ALWAYS_INLINE void count_two(float_tally_t *tally, const float *values)
{
    uint64_t bits;
    memcpy(&bits, values, sizeof bits);
    tally->counts[(uint32_t)bits >> FLOAT_TRAILING_BITS][0]++;
    tally->counts[bits >> (32 + FLOAT_TRAILING_BITS)][1]++;
}

/* The sum and the sum of squares share each addition. */
static ALWAYS_INLINE pair_t add_two(pair_t sums, pair_t values)
{
    pair_t squares = values * values;
    return sums + (pair_t){values[0], squares[0]} + (pair_t){values[1], squares[1]};
}

static ALWAYS_INLINE pair_t add_four(pair_t sums, const float *values)
{
    floats_t narrow;
    memcpy(&narrow, values, sizeof narrow);
    union {
        doubles_t all;
        pair_t halves[2];
    } wide = {__builtin_convertvector(narrow, doubles_t)};
    return add_two(add_two(sums, wide.halves[0]), wide.halves[1]);
}

/* Of equal extremes the last one stands, which matters only for the sign of a zero. */
static double as_last_seen(float extreme, const float *block)
{
    for (int i = FLOAT_TALLY_BLOCK - 1; extreme == 0 && i >= 0; i--)
        if (block[i] == 0)
            return block[i];
    return extreme;
}

/* Takes the values to be finite. If one was not, it has only counted them, and returns false.
 * Inlined, it would have the sums kept in memory. */
__attribute__((noinline)) static bool add_block(float_tally_t *tally, histogram_totals_t *totals,
                                                const float *block)
{
    pair_t sums = {totals->sum, totals->sum_squares};
    float least[LANES], most[LANES];
    memcpy(least, block, sizeof least);
    memcpy(most, block, sizeof most);
    for (const float *at = block; at < block + FLOAT_TALLY_BLOCK; at += LANES) {
        sums = add_four(sums, at);
        count_two(tally, at);
        count_two(tally, at + 2);
        for (int lane = 0; lane < LANES; lane++) {
            least[lane] = MIN(least[lane], at[lane]);
            most[lane] = MAX(most[lane], at[lane]);
        }
    }
    if (!isfinite(sums[0])) /* no sum of finite floats overflows a double */
        return false;
    for (int lane = 1; lane < LANES; lane++) {
        least[0] = MIN(least[0], least[lane]);
        most[0] = MAX(most[0], most[lane]);
    }
    if (least[0] <= totals->min)
        totals->min = as_last_seen(least[0], block);
    if (most[0] >= totals->max)
        totals->max = as_last_seen(most[0], block);
    totals->sum = sums[0];
    totals->sum_squares = sums[1];
    return true;
}

static void add_one_by_one(histogram_totals_t *totals, const float *block)
{
    histogram_totals_t own = *totals;
    for (int i = 0; i < FLOAT_TALLY_BLOCK; i++)
        histogram_totals_add(&own, block[i]);
    *totals = own;
}

void float_tally_add(float_tally_t *tally, histogram_totals_t *totals, const float *values,
                     size_t count)
{
    for (const float *block = values; block < values + count; block += FLOAT_TALLY_BLOCK)
        if (!add_block(tally, totals, block))
            add_one_by_one(totals, block);
}
