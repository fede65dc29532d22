/* Shortest decimal forms, by the method of Giulietti's "The Schubfach way to render doubles". */
#include "base/number/number.h"

#include <math.h>

typedef struct decimal {
    uint64_t digits;
    int exponent;
} decimal_t;

/* The top 64 bits of the product, made odd if bits were lost, which keeps comparisons exact. */
static uint64_t scale(uint128_t power, uint64_t factor)
{
    uint128_t low = (uint128_t)(uint64_t)power * factor;
    uint128_t high = (power >> 64) * factor + (low >> 64);
    return (uint64_t)(high >> 64) | ((uint64_t)high > 1);
}

/* For the bits of a positive, finite double. The digits may end in zeros. */
static decimal_t shortest_decimal(uint64_t bits)
{
    uint64_t fraction = bits & ((UINT64_C(1) << 52) - 1);
    int biased = (int)(bits >> 52);
    uint64_t significand = biased ? fraction | UINT64_C(1) << 52 : fraction;
    int binary_exponent = biased ? biased - 1075 : -1074;
    bool narrow_below = !fraction && biased > 1;

    /* At this power of ten, the interval that rounds to our double is from 1 to 10 wide. */
    int exponent = (binary_exponent * 1262611 - (narrow_below ? 524031 : 0)) >> 22;
    int shift = binary_exponent + floor_log2_of_power_of_ten(-exponent) + 1;
    bool exact = -exponent >= 0 && -exponent <= POWER_OF_TEN_LAST_EXACT;
    uint128_t power = powers_of_ten()[-exponent] + !exact;

    /* In quarters. A tie reads back to the even double, so an odd one excludes its ends. */
    uint64_t odd = significand & 1;
    uint64_t lower = scale(power, (4 * significand - 2 + narrow_below) << shift) + odd;
    uint64_t middle = scale(power, 4 * significand << shift);
    uint64_t upper = scale(power, (4 * significand + 2) << shift) - odd;

    uint64_t units = middle / 4, tens = units / 10;
    bool down_fits = lower <= 40 * tens, up_fits = 40 * tens + 40 <= upper;
    if (tens && down_fits != up_fits)
        return (decimal_t){tens + up_fits, exponent + 1};

    down_fits = lower <= 4 * units;
    up_fits = 4 * units + 4 <= upper;
    bool nearer_up = middle + (units & 1) > 4 * units + 2;
    return (decimal_t){units + (down_fits != up_fits ? up_fits : nearer_up), exponent};
}

/* Eight digits at once, by dividing all the lanes of one word: the first is in the lowest byte. */
static ALWAYS_INLINE uint64_t eight_digits(uint32_t value)
{
    uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
    uint64_t hundreds = (fours * 10486 >> 20) & UINT64_C(0x0000007f0000007f);
    uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = (twos * 103 >> 10) & UINT64_C(0x000f000f000f000f);
    return tens | (twos - tens * 10) << 8;
}

static void store_digits(char *out, uint64_t digits)
{
    digits |= UINT64_C(0x3030303030303030);
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    digits = __builtin_bswap64(digits);
#endif
    memcpy(out, &digits, sizeof digits);
}

static ALWAYS_INLINE char *format_short(char *out, uint32_t value)
{
    if (value < 10) {
        *out = (char)('0' + value);
        return out + 1;
    }
    uint64_t digits = eight_digits(value);
    int zeros = __builtin_ctzll(digits) / 8;
    store_digits(out, digits >> 8 * zeros);
    return out + 8 - zeros;
}

static char *format_unsigned(char *out, uint64_t value)
{
    const uint32_t group = 100000000;
    if (value < group)
        return format_short(out, (uint32_t)value);
    uint64_t high = value / group;
    if (high < group) {
        out = format_short(out, (uint32_t)high);
    } else {
        out = format_short(out, (uint32_t)(high / group));
        store_digits(out, eight_digits((uint32_t)(high % group)));
        out += 8;
    }
    store_digits(out, eight_digits((uint32_t)(value % group)));
    return out + 8;
}

static char *format_sign(char *out, int64_t value, uint64_t *magnitude)
{
    *out = '-';
    *magnitude = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    return out + (value < 0);
}

char *number_format_int(char *out, int64_t value)
{
    uint64_t magnitude;
    out = format_sign(out, value, &magnitude);
    return format_unsigned(out, magnitude);
}

static char *without_trailing_zeros(char *end)
{
    while (end[-1] == '0')
        end--;
    return end;
}

char *number_format_thousandths(char *out, int64_t value)
{
    uint64_t magnitude;
    out = format_sign(out, value, &magnitude);
    out = format_unsigned(out, magnitude / 1000);
    if (magnitude % 1000 == 0)
        return out;
    *out = '.';
    store_digits(out + 1, eight_digits((uint32_t)(magnitude % 1000)) >> 40);
    return without_trailing_zeros(out + 4);
}

static int digit_count(uint64_t digits)
{
    if (digits >= UINT64_C(1000000000000000))
        return 16 + (digits >= UINT64_C(10000000000000000));
    int count = 15;
    for (uint64_t least = UINT64_C(100000000000000); digits < least; least /= 10)
        count--;
    return count;
}

/* For a decimal that is not a small whole number. */
static char *format_decimal(char *out, decimal_t decimal)
{
    int point = digit_count(decimal.digits) + decimal.exponent;
    if (point <= 0 && point > -5) {
        store_digits(out, 0);
        out[1] = '.';
        return without_trailing_zeros(format_unsigned(out + 2 - point, decimal.digits));
    }
    bool scientific = point <= 0 || decimal.exponent >= 0;
    int whole = scientific ? 1 : point;
    char *end = format_unsigned(out + 1, decimal.digits);
    /* Written so as not to become a memmove, which would stall on the digits just stored. */
    for (int i = 0; i < whole; i++) {
        out[i] = out[i + 1]; /* NOLINT(clang-analyzer-core.uninitialized.Assign) */
        out[i + 1] = '.';
    }
    end = without_trailing_zeros(end);
    end -= end[-1] == '.';
    if (!scientific)
        return end;
    *end = 'e';
    return number_format_int(end + 1, point - 1);
}

char *number_format(char *out, double value)
{
    if (isnan(value))
        return stpcpy(out, "NaN");
    *out = '-';
    out += signbit(value) != 0;
    double magnitude = fabs(value);
    if (isinf(magnitude))
        return stpcpy(out, "Infinity");
    /* JSON readers take "-0" for an integer, and lose the sign. */
    if (magnitude == 0 && signbit(value))
        return stpcpy(out, "0.0");
    if (magnitude <= 0x1p53 && magnitude == (double)(int64_t)magnitude)
        return format_unsigned(out, (uint64_t)(int64_t)magnitude);
    uint64_t bits;
    memcpy(&bits, &magnitude, sizeof bits);
    return format_decimal(out, shortest_decimal(bits));
}

void buffer_append_number(buffer_t *out, double value)
{
    char *room = buffer_room(out, NUMBER_ROOM);
    if (room)
        out->size += (size_t)(number_format(room, value) - room);
}

brief_number_t number_brief(double value)
{
    brief_number_t brief = {""};
    double magnitude = fabs(value);
    if (magnitude >= 1e4 && magnitude < 1e9) {
        value = round(value);
    } else if (isfinite(value) && value != 0) {
        uint64_t bits;
        memcpy(&bits, &magnitude, sizeof bits);
        decimal_t decimal = shortest_decimal(bits);
        for (; decimal.digits >= 100000; decimal.exponent++)
            decimal.digits = (decimal.digits + (decimal.digits < 1000000 ? 5 : 0)) / 10;
        if (magnitude < 1e9 && decimal.exponent >= 0) {
            value = round(value);
        } else {
            brief.text[0] = '-';
            *format_decimal(brief.text + (value < 0), decimal) = '\0';
            return brief;
        }
    }
    *number_format(brief.text, value) = '\0';
    return brief;
}
