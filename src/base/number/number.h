/* Numbers to text and back, whatever the locale. */
#pragma once

#include "base/buffer.h"

/* The room that a formatter needs. It may scribble on all of it. */
enum {
    NUMBER_ROOM = 48
};

/* Each returns the end of its text, and adds no terminator. */

/* The fewest digits that read back as `value`; or NaN, Infinity or -Infinity. */
char *number_format(char *out, double value);
char *number_format_int(char *out, int64_t value);
/* Thousandths as a decimal: 1250 gives 1.25. */
char *number_format_thousandths(char *out, int64_t value);

void buffer_append_number(buffer_t *out, double value);

/* For a person: five significant digits at most. */
typedef struct brief_number {
    char text[NUMBER_ROOM];
} brief_number_t;

brief_number_t number_brief(double value);

/* Each reads a number at `text`, not past `end`, and returns where it stops, or NULL for none. */

const char *number_parse(const char *text, const char *end, double *value);
const char *number_parse_int(const char *text, const char *end, int64_t *value);

/* True if the whole of a C string is such a number. */
bool text_to_number(const char *text, double *value);
bool text_to_int(const char *text, int64_t *value);

/* Of the values that are not NaN; NaN if there is none. Start it zeroed. */
typedef struct mean {
    double sum, count;
} mean_t;

static inline void mean_add(mean_t *mean, double value)
{
    if (!__builtin_isnan(value))
        *mean = (mean_t){mean->sum + value, mean->count + 1};
}

#define MEAN_OF(mean) ((mean).count > 0 ? (mean).sum / (mean).count : NAN)

/* The leading 128 bits of each power of ten that converting a double needs. */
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
