#include "base/number/number.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

/* 5^342 has 795 bits, so dividing 2^1023 by it still leaves more than 128. */
enum {
    LIMBS = 16
};

static uint128_t table[POWER_OF_TEN_MAX - POWER_OF_TEN_MIN + 1];
static const uint128_t *_Atomic finished_table;

static uint128_t leading_bits(const uint64_t limbs[LIMBS])
{
    int top = LIMBS - 1;
    while (top > 2 && !limbs[top])
        top--;
    uint128_t bits = (uint128_t)limbs[top] << 64 | limbs[top - 1];
    int shift = __builtin_clzll(limbs[top]);
    return shift ? bits << shift | limbs[top - 2] >> (64 - shift) : bits;
}

/* Factors of two only move the point, so the powers of five have the same bits. */
static void compute_table(void)
{
    uint128_t *by_exponent = table - POWER_OF_TEN_MIN;
    uint64_t rising[LIMBS] = {[2] = 1};
    for (int exponent = 0; exponent <= POWER_OF_TEN_MAX; exponent++) {
        by_exponent[exponent] = leading_bits(rising);
        uint128_t carry = 0;
        for (int i = 0; i < LIMBS; i++, carry >>= 64) {
            carry += (uint128_t)rising[i] * 5;
            rising[i] = (uint64_t)carry;
        }
    }
    uint64_t falling[LIMBS] = {[LIMBS - 1] = UINT64_C(1) << 63};
    for (int exponent = -1; exponent >= POWER_OF_TEN_MIN; exponent--) {
        uint128_t remainder = 0;
        for (int i = LIMBS - 1; i >= 0; i--) {
            uint128_t dividend = remainder << 64 | falling[i];
            falling[i] = (uint64_t)(dividend / 5);
            remainder = dividend % 5;
        }
        by_exponent[exponent] = leading_bits(falling);
    }
    atomic_store(&finished_table, by_exponent);
}

const uint128_t *powers_of_ten(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!atomic_load_explicit(&finished_table, memory_order_acquire))
        pthread_once(&once, compute_table);
    return table - POWER_OF_TEN_MIN;
}
