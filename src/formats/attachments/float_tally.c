#include "formats/attachments/float_tally.h"

/* Each has sums of its own, so that no addition waits for the one before. Their number is the same
 * on every machine, and so are the digits. */
enum {
    LANES = 4
};

static ALWAYS_INLINE void count_two(float_tally_t *tally, const float *values)
{
    uint64_t bits;
    memcpy(&bits, values, sizeof bits);
    tally->counts[(uint32_t)bits >> FLOAT_TRAILING_BITS][0]++;
    tally->counts[bits >> (32 + FLOAT_TRAILING_BITS)][1]++;
}

/* Takes the values to be finite. If one was not, it has only counted them, and returns false.
 * Inlined, it would have the sums kept in memory. Its speed varies by a third with where it lies.
 */
__attribute__((noinline, aligned(64))) static bool
add_block(float_tally_t *tally, histogram_totals_t *totals, const float *block)
{
    double sums[LANES] = {0}, squares[LANES] = {0};
    float least[LANES], most[LANES];
    memcpy(least, block, sizeof least);
    memcpy(most, block, sizeof most);
    for (const float *at = block; at < block + FLOAT_TALLY_BLOCK; at += LANES) {
        for (int lane = 0; lane < LANES; lane++) {
            double value = at[lane];
            sums[lane] += value;
            squares[lane] += value * value;
            least[lane] = MIN(least[lane], at[lane]);
            most[lane] = MAX(most[lane], at[lane]);
        }
        count_two(tally, at);
        count_two(tally, at + 2);
    }
    for (int lane = 1; lane < LANES; lane++) {
        sums[0] += sums[lane];
        squares[0] += squares[lane];
        least[0] = MIN(least[0], least[lane]);
        most[0] = MAX(most[0], most[lane]);
    }
    if (!isfinite(sums[0])) /* no sum of finite floats overflows a double */
        return false;
    totals->min = MIN(totals->min, least[0]);
    totals->max = MAX(totals->max, most[0]);
    totals->sum += sums[0];
    totals->sum_squares += squares[0];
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
