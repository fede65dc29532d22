/* Shortest decimal forms, by the method of Giulietti's "The Schubfach way to render doubles". */
#include "base/number/number.h"

#include <math.h>

#ifdef __x86_64__
#include <emmintrin.h>
#endif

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

/* Nearly every double is far enough from the ends of its interval for one product to decide. The
 * last digit and the fraction go into one word, in which 1 is 2^60. */
static ALWAYS_INLINE bool choose_quickly(uint128_t power, uint64_t significand, int shift,
                                         uint64_t *digits)
{
    const uint64_t ten = UINT64_C(10) << 60, one_half = UINT64_C(1) << 63, doubt = 8;
    uint64_t factor = significand << shift, top = (uint64_t)(power >> 64);
    uint128_t scaled = (uint128_t)top * factor + ((uint128_t)(uint64_t)power * factor >> 64);
    uint64_t units = (uint64_t)(scaled >> 64), fraction = (uint64_t)scaled, last = units % 10;
    uint64_t to_lower_ten = last << 60 | fraction >> 4, to_upper_ten = ten - to_lower_ten;
    uint64_t reach = top >> (5 - shift);
    bool goes_up = to_upper_ten < reach, is_shorter = (to_lower_ten < reach) | goes_up;
    *digits = is_shorter ? units - last + 10 * (uint64_t)goes_up : units + fraction / one_half;
    return to_lower_ten - reach + doubt > 2 * doubt && to_upper_ten - reach + doubt > 2 * doubt
           && fraction - one_half + doubt > 2 * doubt;
}

/* For the bits of a positive, finite double. The digits may end in zeros. */
static ALWAYS_INLINE decimal_t shortest_decimal(uint64_t bits)
{
    uint64_t fraction = bits & ((UINT64_C(1) << 52) - 1);
    int biased = (int)(bits >> 52);
    uint64_t significand = biased ? fraction | UINT64_C(1) << 52 : fraction;
    int binary_exponent = biased ? biased - 1075 : -1074;
    bool narrow_below = !fraction && biased > 1;

    /* At this power of ten, the interval that rounds to our double is from 1 to 10 wide. */
    /* cppcheck-suppress shiftNegativeLHS ; gcc and clang round it down, as is wanted */
    int exponent = (binary_exponent * 1262611 - (narrow_below ? 524031 : 0)) >> 22;
    int shift = binary_exponent + floor_log2_of_power_of_ten(-exponent) + 1;
    bool exact = -exponent >= 0 && -exponent <= POWER_OF_TEN_LAST_EXACT;
    uint128_t power = powers_of_ten()[-exponent] + !exact;

    decimal_t quick = {.exponent = exponent};
    if (biased && fraction && choose_quickly(power, significand, shift, &quick.digits))
        return quick;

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

/* Seventeen digits. The first is not zero, and `point` of them come before the decimal point. */
typedef struct digit_string {
    char first;
    uint64_t middle, low; /* as eight_digits gives them */
    int count, point;     /* the count is without the zeros at the end */
} digit_string_t;

/* As eight_digits, for two numbers at once. Each product and shift is a division. */
static ALWAYS_INLINE void sixteen_digits(uint32_t middle, uint32_t low, digit_string_t *text)
{
#ifdef __x86_64__
    __m128i lanes = _mm_set_epi64x(low, middle);
    __m128i upper = _mm_srli_epi64(_mm_mul_epu32(lanes, _mm_set1_epi64x(109951163)), 40);
    __m128i lower = _mm_sub_epi32(lanes, _mm_mul_epu32(upper, _mm_set1_epi64x(10000)));
    lanes = _mm_or_si128(upper, _mm_slli_epi64(lower, 32));
    upper = _mm_srli_epi16(_mm_mulhi_epu16(lanes, _mm_set1_epi32(5243)), 3);
    lower = _mm_sub_epi16(lanes, _mm_mullo_epi16(upper, _mm_set1_epi32(100)));
    lanes = _mm_or_si128(upper, _mm_slli_epi32(lower, 16));
    upper = _mm_mulhi_epu16(lanes, _mm_set1_epi16(6554));
    lower = _mm_sub_epi16(lanes, _mm_mullo_epi16(upper, _mm_set1_epi16(10)));
    lanes = _mm_or_si128(upper, _mm_slli_epi16(lower, 8));
    text->middle = (uint64_t)_mm_cvtsi128_si64(lanes);
    text->low = (uint64_t)_mm_cvtsi128_si64(_mm_unpackhi_epi64(lanes, lanes));
#else
    text->middle = eight_digits(middle);
    text->low = eight_digits(low);
#endif
}

static ALWAYS_INLINE digit_string_t spell(decimal_t decimal)
{
    const uint64_t group = 100000000, least = group * group;
    for (; UNLIKELY(decimal.digits < least / 10); decimal.exponent--)
        decimal.digits *= 10;
    uint64_t is_short = decimal.digits < least, digits = decimal.digits * (1 + 9 * is_short);
    uint32_t high = (uint32_t)(digits / group);
    digit_string_t text = {(char)('0' + high / (uint32_t)group),
                           .point = 17 + decimal.exponent - (int)is_short};
    sixteen_digits(high % (uint32_t)group, (uint32_t)(digits - high * group), &text);
    text.count = text.low      ? 17 - __builtin_clzll(text.low) / 8
                 : text.middle ? 9 - __builtin_clzll(text.middle) / 8
                               : 1;
    return text;
}

static ALWAYS_INLINE void store_string(char *out, digit_string_t text)
{
    *out = text.first;
    store_digits(out + 1, text.middle);
    store_digits(out + 9, text.low);
}

/* For a decimal that is not a small whole number. */
static ALWAYS_INLINE char *format_decimal(char *out, decimal_t decimal)
{
    digit_string_t text = spell(decimal);
    if (text.point <= 0 && text.point > -5) {
        store_digits(out, 0);
        out[1] = '.';
        store_string(out + 2 - text.point, text);
        return out + 2 - text.point + text.count;
    }
    bool scientific = text.point <= 0 || decimal.exponent >= 0;
    int whole = scientific ? 1 : text.point;
    store_string(out, text);
    out[whole] = '.';
    uint128_t rest = ((uint128_t)text.low << 64 | text.middle) >> 8 * (whole - 1);
    store_digits(out + whole + 1, (uint64_t)rest);
    store_digits(out + whole + 9, (uint64_t)(rest >> 64));
    char *end = out + (text.count > whole ? text.count + 1 : whole);
    if (!scientific)
        return end;
    *end = 'e';
    return number_format_int(end + 1, text.point - 1);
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
