/* Correctly rounded parsing: one wide multiplication decides nearly all cases, strtod the rest. */
#include "base/number/number.h"
#include "base/text.h"

#include <locale.h>
#include <math.h>

enum {
    MAX_EXACT_DIGITS = 19,
    MAX_NUMBER_LENGTH = 400
};

/* False where the truncated power cannot settle the rounding, or outside the normal range. */
static bool scale_to_double(uint64_t digits, int exponent, double *value)
{
    if (exponent < POWER_OF_TEN_MIN || exponent > POWER_OF_TEN_MAX)
        return false;
    int zeros = __builtin_clzll(digits);
    digits <<= zeros;
    uint128_t power = powers_of_ten()[exponent];
    uint128_t product = (power >> 64) * digits + ((uint128_t)(uint64_t)power * digits >> 64);
    int top = (int)(product >> 127), spare = 74 + top;

    /* The true product is less than two units above this one. */
    uint128_t half = (uint128_t)1 << (spare - 1), rest = product & (2 * half - 1);
    if (rest + 2 >= half && rest <= half)
        return false;
    int biased = 1086 + floor_log2_of_power_of_ten(exponent) + top - zeros;
    if (biased < 1 || biased > 2045)
        return false;
    /* The leading bit, and any carry from rounding, add to the exponent. */
    uint64_t bits = ((uint64_t)(biased - 1) << 52) + (uint64_t)(product >> spare) + (rest > half);
    memcpy(value, &bits, sizeof bits);
    return true;
}

static bool parse_with_libc(const char *text, size_t length, double *value)
{
    char copy[MAX_NUMBER_LENGTH + 1];
    locale_t plain = length <= MAX_NUMBER_LENGTH ? newlocale(LC_ALL_MASK, "C", NULL) : NULL;
    if (!plain)
        return false;
    memcpy(copy, text, length);
    copy[length] = '\0';
    *value = strtod_l(copy, NULL, plain);
    freelocale(plain);
    return true;
}

static const char *read_digits(const char *at, const char *end, uint64_t *digits, int *significant)
{
    while (!*significant && at < end && *at == '0')
        at++;
    const char *first = at;
    uint64_t sum = *digits;
    for (; at < end && is_digit(*at); at++)
        sum = sum * 10 + (uint64_t)(*at - '0');
    *digits = sum;
    *significant += (int)(at - first);
    return at;
}

static const char *read_word(const char *at, const char *end, const char *word)
{
    size_t length = strlen(word);
    return (size_t)(end - at) >= length && memcmp(at, word, length) == 0 ? at + length : NULL;
}

const char *number_parse(const char *text, const char *end, double *value)
{
    bool negative = text < end && *text == '-';
    const char *start = text + (negative || (text < end && *text == '+'));
    uint64_t digits = 0;
    int significant = 0;
    int64_t exponent = 0, written_exponent;
    const char *at = read_digits(start, end, &digits, &significant);
    bool any_digits = at > start;
    if (at < end && *at == '.') {
        const char *fraction = at + 1;
        at = read_digits(fraction, end, &digits, &significant);
        exponent = fraction - at;
        any_digits = any_digits || at > fraction;
    }
    if (!any_digits) {
        const char *after_nan = read_word(start, end, "NaN");
        *value = after_nan ? NAN : negative ? -INFINITY : INFINITY;
        return after_nan ? after_nan : read_word(start, end, "Infinity");
    }
    if (at < end && (*at | 0x20) == 'e') {
        at = number_parse_int(at + 1, end, &written_exponent);
        if (!at || written_exponent > 99999 || written_exponent < -99999)
            return NULL;
        exponent += written_exponent;
    }
    if (at - start > MAX_NUMBER_LENGTH)
        return NULL;

    double magnitude = 0;
    bool fast = significant <= MAX_EXACT_DIGITS
                && (!digits || scale_to_double(digits, (int)exponent, &magnitude));
    if (!fast && !parse_with_libc(start, (size_t)(at - start), &magnitude))
        return NULL;
    *value = negative ? -magnitude : magnitude;
    return at;
}

const char *number_parse_int(const char *text, const char *end, int64_t *value)
{
    bool negative = text < end && *text == '-';
    const char *start = text + (negative || (text < end && *text == '+'));
    uint64_t digits = 0;
    int significant = 0;
    const char *at = read_digits(start, end, &digits, &significant);
    if (at == start || significant > MAX_EXACT_DIGITS || digits > (uint64_t)INT64_MAX + negative)
        return NULL;
    *value = (int64_t)(negative ? 0 - digits : digits);
    return at;
}

bool text_to_number(const char *text, double *value)
{
    const char *end = text + strlen(text);
    return number_parse(text, end, value) == end;
}

bool text_to_int(const char *text, int64_t *value)
{
    const char *end = text + strlen(text);
    return number_parse_int(text, end, value) == end;
}
