#include "formats/tensors/dtype.h"
#include "unit.h"

#include <float.h>

static const struct half {
    train_dtype_t dtype;
    int fraction_bits, bias;
    uint16_t infinity;
} halves[] = {{TRAIN_F16, 10, 15, 0x7c00}, {TRAIN_BF16, 7, 127, 0x7f80}};

/* By the definition. Infinity's bits give the power of two after the largest number. */
static double value_of(const struct half *half, unsigned bits)
{
    unsigned one = 1U << half->fraction_bits, exponent = bits / one;
    return ldexp(bits % one + (exponent ? one : 0),
                 (int)MAX(exponent, 1) - half->bias - half->fraction_bits);
}

static float widen(const struct half *half, unsigned bits)
{
    float wide;
    dtype_convert(&wide, TRAIN_F32, &(uint16_t){(uint16_t)bits}, half->dtype, 1);
    return wide;
}

static uint16_t narrow(const struct half *half, float value)
{
    uint16_t bits;
    dtype_convert(&bits, half->dtype, &value, TRAIN_F32, 1);
    return bits;
}

TEST(every_number_widens_exactly_and_comes_back)
{
    for (const struct half *half = halves; half < halves + COUNT_OF(halves); half++)
        for (unsigned bits = 0; bits <= half->infinity; bits++) {
            float value = widen(half, bits), negative = widen(half, bits | 0x8000);
            assert_true(value == (bits < half->infinity ? value_of(half, bits) : INFINITY));
            assert_true(negative == -value && signbit(negative) && !signbit(value));
            assert_int_equal(narrow(half, value), bits);
            assert_int_equal(narrow(half, negative), bits | 0x8000);
        }
}

TEST(narrowing_rounds_to_the_nearest_and_a_tie_to_even)
{
    for (const struct half *half = halves; half < halves + COUNT_OF(halves); half++)
        for (unsigned below = 0; below < half->infinity; below++) {
            float middle = (float)((value_of(half, below) + value_of(half, below + 1)) / 2);
            assert_int_equal(narrow(half, nextafterf(middle, 0)), below);
            assert_int_equal(narrow(half, middle), below + below % 2);
            assert_int_equal(narrow(half, -middle), (below + below % 2) | 0x8000);
            assert_int_equal(narrow(half, nextafterf(middle, INFINITY)), below + 1);
        }
}

TEST(what_is_out_of_range_becomes_zero_or_infinity)
{
    for (int exponent = -149; exponent < -25; exponent++)
        assert_int_equal(narrow(halves, ldexpf(-1.25F, exponent)), 0x8000);
    for (int exponent = 16; exponent < 128; exponent++)
        assert_int_equal(narrow(halves, ldexpf(1.25F, exponent)), 0x7c00);
    for (const struct half *half = halves; half < halves + COUNT_OF(halves); half++)
        assert_int_equal(narrow(half, FLT_MAX), half->infinity);
}

TEST(a_nan_stays_one_whichever_of_its_bits_are_set)
{
    const uint32_t nans[] = {0x7f800001, 0x7fc00000, 0x7fffffff, 0xff800001, 0xffffffff};
    for (const struct half *half = halves; half < halves + COUNT_OF(halves); half++) {
        for (unsigned bits = half->infinity + 1U; bits < 0x8000; bits++)
            assert_true(isnan(widen(half, bits)) && isnan(widen(half, bits | 0x8000)));
        uint16_t narrowed[COUNT_OF(nans)];
        dtype_convert(narrowed, half->dtype, nans, TRAIN_F32, COUNT_OF(nans));
        for (size_t i = 0; i < COUNT_OF(nans); i++)
            assert_true(isnan(widen(half, narrowed[i])));
    }
}

TEST(the_two_halves_convert_to_each_other_at_any_alignment)
{
    static uint16_t all[1 << 16];
    static char from[sizeof all + 1], to[sizeof all + 1];
    for (const struct half *half = halves; half < halves + COUNT_OF(halves); half++) {
        const struct half *other = half == halves ? half + 1 : halves;
        for (size_t i = 0; i < COUNT_OF(all); i++)
            all[i] = (uint16_t)i;
        memcpy(from + 1, all, sizeof all);
        dtype_convert(to + 1, other->dtype, from + 1, half->dtype, COUNT_OF(all));
        memcpy(all, to + 1, sizeof all);
        for (unsigned i = 0; i < COUNT_OF(all); i++)
            assert_int_equal(all[i], narrow(other, widen(half, i)));
    }
}

TEST(each_type_has_its_name_and_size_and_others_have_none)
{
    const char *names[] = {"F32", "F64", "F16", "BF16", "I8",   "I16",     "I32",    "I64",
                           "U8",  "U16", "U32", "U64",  "BOOL", "F8_E4M3", "F8_E5M2"};
    const size_t sizes[] = {4, 8, 2, 2, 1, 2, 4, 8, 1, 2, 4, 8, 1, 1, 1};
    for (train_dtype_t dtype = TRAIN_F32; dtype <= TRAIN_F8_E5M2; dtype++) {
        assert_string_equal(dtype_name(dtype), names[dtype - 1]);
        assert_int_equal(dtype_from_name(names[dtype - 1]), dtype);
        assert_int_equal(dtype_size(dtype), sizes[dtype - 1]);
        assert_int_equal(dtype_converts(dtype, TRAIN_F16),
                         dtype <= TRAIN_BF16 || dtype >= TRAIN_F8_E4M3);
        assert_int_equal(dtype_widens(dtype, TRAIN_F16), dtype >= TRAIN_F8_E4M3);
        assert_false(dtype_converts(dtype, TRAIN_F8_E4M3) || dtype_converts(dtype, TRAIN_I64));
    }
    assert_false(dtype_from_name("C64") || dtype_from_name("f32") || dtype_from_name(""));
    assert_false(dtype_size(0) || dtype_size(16) || dtype_size((train_dtype_t)-1));
    assert_string_equal(dtype_name(99), "an unknown type");
}

static bool half_is_nan(const struct half *half, unsigned bits)
{
    return (bits & 0x7fff) > half->infinity;
}

TEST(a_nan_is_found_wherever_it_lies_and_nothing_else_is_taken_for_one)
{
    enum {
        COUNT = 301
    };
    for (const struct half *half = halves; half < halves + COUNT_OF(halves); half++)
        for (unsigned bits = 0; bits <= UINT16_MAX; bits++) {
            uint16_t halves_of_all[COUNT] = {0};
            halves_of_all[bits % COUNT] = (uint16_t)bits;
            assert_int_equal(dtype_has_nan(half->dtype, halves_of_all, sizeof halves_of_all),
                             half_is_nan(half, bits));
        }
    for (unsigned bits = 0; bits <= UINT8_MAX; bits++) {
        uint8_t bytes[] = {0x7c, (uint8_t)bits, 0xfc};
        assert_int_equal(dtype_has_nan(TRAIN_F8_E4M3, bytes, 3), (bits & 0x7f) == 0x7f);
        assert_int_equal(dtype_has_nan(TRAIN_F8_E5M2, bytes, 3), (bits & 0x7f) > 0x7c);
    }
    float floats[] = {INFINITY, -INFINITY, -FLT_MAX, -NAN};
    double doubles[] = {INFINITY, -INFINITY, -DBL_MAX, NAN};
    for (size_t count = 0; count <= 4; count++) {
        assert_int_equal(dtype_has_nan(TRAIN_F32, floats, count * sizeof *floats), count == 4);
        assert_int_equal(dtype_has_nan(TRAIN_F64, doubles, count * sizeof *doubles), count == 4);
    }
    assert_false(dtype_has_nan(TRAIN_I32, floats, sizeof floats));
}

TEST(only_what_was_finite_counts_as_an_overflow)
{
    float values[] = {65519, 65520, -1e5F, INFINITY, NAN, FLT_MAX};
    uint16_t narrow[COUNT_OF(values)];
    assert_int_equal(dtype_convert(narrow, TRAIN_F16, values, TRAIN_F32, COUNT_OF(values)), 3);
    assert_int_equal(dtype_convert(narrow, TRAIN_BF16, values, TRAIN_F32, COUNT_OF(values)), 1);
}

TEST(doubles_convert_as_the_cpu_does)
{
    for (uint64_t i = 0, bits = 1; i < 1000000; i++) {
        bits = bits * 6364136223846793005U + 1442695040888963407U;
        /* Few bits make ties, and the exponents reach past a float's on both sides. */
        double wide = ldexp((double)((int64_t)bits >> (i % 2 ? 11 : 38)), (int)(i % 361) - 220),
               back;
        float narrowed,
            expected = fabs(wide) < 0x1.ffffffp127 ? (float)wide : (float)copysign(INFINITY, wide);
        assert_int_equal(dtype_convert(&narrowed, TRAIN_F32, &wide, TRAIN_F64, 1),
                         isinf(expected) != 0);
        assert_true(narrowed == expected && !signbit(narrowed) == !signbit(expected));
        assert_int_equal(dtype_convert(&back, TRAIN_F64, &narrowed, TRAIN_F32, 1), 0);
        assert_true(back == expected);
    }
    double odd[] = {NAN, -INFINITY, DBL_TRUE_MIN}, back[3];
    float narrowed[3];
    assert_int_equal(dtype_convert(narrowed, TRAIN_F32, odd, TRAIN_F64, 3), 0);
    dtype_convert(back, TRAIN_F64, narrowed, TRAIN_F32, 3);
    assert_true(isnan(back[0]) && back[1] == -INFINITY && back[2] == 0);
}

TEST(a_double_is_rounded_only_once_on_its_way_to_a_half)
{
    for (const struct half *half = halves; half < halves + COUNT_OF(halves); half++)
        for (unsigned below = 0; below < half->infinity; below++) {
            double middle = (value_of(half, below) + value_of(half, below + 1)) / 2;
            double around[] = {nextafter(middle, 0), middle, nextafter(middle, INFINITY)};
            uint16_t bits[3];
            dtype_convert(bits, half->dtype, around, TRAIN_F64, 3);
            assert_true(bits[0] == below && bits[1] == below + below % 2 && bits[2] == below + 1);
        }
}

TEST(every_8_bit_float_widens_exactly)
{
    const struct half eighths[] = {{TRAIN_F8_E4M3, 3, 7, 0x7f}, {TRAIN_F8_E5M2, 2, 15, 0x7c}};
    for (const struct half *type = eighths; type < eighths + COUNT_OF(eighths); type++)
        for (unsigned bits = 0; bits < type->infinity; bits++) {
            float values[2];
            dtype_convert(values, TRAIN_F32, (uint8_t[]){(uint8_t)bits, (uint8_t)(bits | 0x80)},
                          type->dtype, 2);
            assert_true(values[0] == value_of(type, bits) && values[1] == -values[0]);
        }
    float odd[2];
    dtype_convert(odd, TRAIN_F32, "\x7f", TRAIN_F8_E4M3, 1);
    dtype_convert(odd + 1, TRAIN_F32, "\x7c", TRAIN_F8_E5M2, 1);
    assert_true(isnan(odd[0]) && odd[1] == INFINITY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_number_widens_exactly_and_comes_back),
        cmocka_unit_test(narrowing_rounds_to_the_nearest_and_a_tie_to_even),
        cmocka_unit_test(what_is_out_of_range_becomes_zero_or_infinity),
        cmocka_unit_test(a_nan_stays_one_whichever_of_its_bits_are_set),
        cmocka_unit_test(the_two_halves_convert_to_each_other_at_any_alignment),
        cmocka_unit_test(a_nan_is_found_wherever_it_lies_and_nothing_else_is_taken_for_one),
        cmocka_unit_test(only_what_was_finite_counts_as_an_overflow),
        cmocka_unit_test(doubles_convert_as_the_cpu_does),
        cmocka_unit_test(a_double_is_rounded_only_once_on_its_way_to_a_half),
        cmocka_unit_test(every_8_bit_float_widens_exactly),
        cmocka_unit_test(each_type_has_its_name_and_size_and_others_have_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
