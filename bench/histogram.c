/* What train_log_histogram_float costs for each value, beside a plain loop that does the same. */
#include "timing.h"

#include <math.h>

enum {
    VALUES = 1 << 20,
    ROUNDS = 101,
    LAST_INDEX = 2048
};

static float values[VALUES];
static uint64_t counts[2 * LAST_INDEX + 1];
static volatile double kept;

static void count_plainly(void)
{
    double min = INFINITY, max = -INFINITY, sum = 0, squares = 0, non_finite = 0;
    for (size_t i = 0; i < VALUES; i++) {
        double value = values[i], magnitude = fabs(value);
        if (!isfinite(value)) {
            non_finite++;
            continue;
        }
        int64_t bits;
        memcpy(&bits, &magnitude, sizeof bits);
        int64_t index = (bits >> 48) - (1023 - 64) * 16 + 1;
        index = index < 0 ? 0 : index > LAST_INDEX ? LAST_INDEX : index;
        counts[LAST_INDEX + (value < 0 ? -index : index)]++;
        min = min < value ? min : value;
        max = max > value ? max : value;
        sum += value;
        squares += value * value;
    }
    kept = min + max + sum + squares + non_finite + (double)counts[(size_t)fabs(sum) % LAST_INDEX];
}

int main(void)
{
    double ours[ROUNDS], plain[ROUNDS];
    train_context_t *ctx = train_get_context();
    if (!ctx)
        return 1;
    /* Bell-shaped about zero, as gradients are. */
    for (size_t i = 0; i < VALUES; i++)
        values[i] = (float)(drand48() + drand48() + drand48() - 1.5) / 100;
    for (int round = 0; round < ROUNDS; round++) {
        train_step(ctx, round);
        double began = seconds_on(CLOCK_THREAD_CPUTIME_ID);
        train_log_histogram_float(ctx, "gradients", values, VALUES);
        double between = seconds_on(CLOCK_THREAD_CPUTIME_ID);
        count_plainly();
        ours[round] = (between - began) / VALUES * 1e9;
        plain[round] = (seconds_on(CLOCK_THREAD_CPUTIME_ID) - between) / VALUES * 1e9;
    }
    printf("{\"value_ns\": %f, \"plain_ns\": %f}\n", median(ours, ROUNDS), median(plain, ROUNDS));
    return train_finalize() != TRAIN_OK;
}
