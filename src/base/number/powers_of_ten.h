/* The leading 128 bits of each power of ten that converting a double needs. */
#pragma once

__extension__ typedef unsigned __int128 uint128_t;

enum {
    POWER_OF_TEN_MIN = -342,
    POWER_OF_TEN_MAX = 324,
    POWER_OF_TEN_LAST_EXACT = 55, /* from 10^0 to this one, 128 bits hold the whole of 5^n */
};

/* Indexed by exponent, also below zero. Each has its top bit set and is rounded down. */
const uint128_t *powers_of_ten(void);

static inline int floor_log2_of_power_of_ten(int exponent)
{
    return (exponent * 1741647) >> 19;
}
