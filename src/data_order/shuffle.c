/* A Feistel network permutes the numbers below a power of two. Applying it again until the result
 * is below the count permutes just those, in under two passes on average for all but tiny counts.
 */
#include "data_order/shuffle.h"

#include "base/random.h"

/* With narrower halves or fewer rounds, some orders of a few things would be likelier than others.
 */
enum {
    LEAST_BITS = 6,
    ROUNDS = 12
};

static uint64_t scramble(uint64_t word)
{
    return random_next(&word);
}

static uint64_t permute(uint64_t key, int bits, uint64_t number)
{
    int low_bits = bits / 2;
    uint64_t low_mask = (UINT64_C(1) << low_bits) - 1;
    uint64_t high_mask = (UINT64_C(1) << (bits - low_bits)) - 1;
    uint64_t low = number & low_mask, high = number >> low_bits;
    /* Adding reaches the odd permutations too, which the usual exclusive or does not. */
    for (int round = 0; round < ROUNDS; round += 2) {
        high = (high + scramble(random_next(&key) ^ low)) & high_mask;
        low = (low + scramble(random_next(&key) ^ high)) & low_mask;
    }
    return high << low_bits | low;
}

int64_t shuffle_at(uint64_t seed, int64_t epoch, int64_t count, int64_t place)
{
    uint64_t key = scramble(scramble(scramble(seed) + (uint64_t)epoch) + (uint64_t)count);
    int bits = LEAST_BITS;
    while ((uint64_t)(count - 1) >> bits)
        bits++;
    uint64_t number = (uint64_t)place;
    do
        number = permute(key, bits, number);
    while (number >= (uint64_t)count);
    return (int64_t)number;
}
