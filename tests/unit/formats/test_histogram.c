/* However an array of floats is gone through, its histogram is that of the plain definition. */
#include "base/random.h"
#include "formats/attachments/histogram.h"
#include "unit.h"

#include <float.h>

enum {
    LAST_INDEX = 128 * 16,
    MOST = 40000
};

static float values[MOST + 1];

static int plain_index(double value)
{
    int exponent;
    double fraction = frexp(fabs(value), &exponent); /* from 0.5 to below 1 */
    int index = fabs(value) < 0x1p-64 ? 0 : (exponent + 63) * 16 + (int)(fraction * 32) - 15;
    return (value < 0 ? -1 : 1) * MIN(index, LAST_INDEX);
}

static void check(const float *floats, size_t count)
{
    double counts[2 * LAST_INDEX + 1] = {0}, magnitudes = 0;
    histogram_totals_t totals = {.min = INFINITY, .max = -INFINITY};
    for (size_t i = 0; i < count; i++) {
        volatile double value = floats[i], square = value * value;
        totals.non_finite += !isfinite(value);
        if (!isfinite(value))
            continue;
        counts[LAST_INDEX + plain_index(value)]++;
        totals.count++;
        totals.min = value <= totals.min ? value : totals.min;
        totals.max = value >= totals.max ? value : totals.max;
        totals.sum += value;
        magnitudes += fabs(value);
        totals.sum_squares += square;
    }
    buffer_t expected = {0}, made = {0};
    buffer_append(&expected, &totals, sizeof totals);
    for (int index = -LAST_INDEX; index <= LAST_INDEX; index++)
        if (counts[LAST_INDEX + index] > 0)
            buffer_append(&expected, &(bucket_t){index, counts[LAST_INDEX + index]},
                          sizeof(bucket_t));
    assert_true(histogram_make(&made, floats, NULL, count));
    assert_int_equal(made.size, expected.size);
    assert_memory_equal(made.data + sizeof totals, expected.data + sizeof totals,
                        expected.size - sizeof totals);
    histogram_totals_t got = histogram_totals(&made);
    assert_true(got.count == totals.count && got.non_finite == totals.non_finite);
    assert_true(got.min == totals.min && got.max == totals.max);
    assert_true(fabs(got.sum - totals.sum) <= magnitudes * 1e-11);
    assert_true(fabs(got.sum_squares - totals.sum_squares) <= totals.sum_squares * 1e-11);
    buffer_free(&made);
    buffer_free(&expected);
}

static float from_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

TEST(both_sides_of_every_edge)
{
    size_t count = 0;
    for (uint32_t leading = 0; leading < 1 << 13; leading++)
        for (uint32_t offset = 0; offset < 3; offset++)
            values[count++] = from_bits((leading << 19) + offset - 1);
    check(values, count);
}

TEST(any_length_with_odd_values_anywhere)
{
    const float odd[] = {NAN, -NAN,    INFINITY, -INFINITY,    0.0F,          -0.0F,
                         1,   FLT_MAX, -FLT_MAX, FLT_TRUE_MIN, -FLT_TRUE_MIN, FLT_MIN / 2};
    uint64_t seed = 1;
    for (int round = 0; round < 400; round++) {
        size_t count = 1 + random_next(&seed) % (round % 4 ? MOST : 600);
        for (size_t i = 0; i <= count; i++) {
            uint32_t bits = (uint32_t)random_next(&seed);
            values[i] = round % 5 ? (float)(int32_t)bits * 1e-12F : from_bits(bits);
        }
        for (int n = 0; n < round % 7; n++)
            values[random_next(&seed) % count] = odd[random_next(&seed) % COUNT_OF(odd)];
        check(values + round % 3 / 2, count);
    }
}

TEST(zeros_of_either_sign)
{
    uint64_t seed = 2;
    for (int round = 0; round < 90; round++) {
        for (size_t i = 0; i < 20480; i++) {
            uint64_t kind = random_next(&seed) % (round < 45 ? 3 : 2000);
            values[i] = kind == 0 ? 0.0F : kind == 1 ? -0.0F : (float)(round % 3 - 1);
        }
        check(values, 20480);
    }
}

TEST(nothing_finite)
{
    for (size_t i = 0; i < MOST; i++)
        values[i] = i < MOST / 2 ? INFINITY : NAN;
    check(values, MOST);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_sides_of_every_edge),
        cmocka_unit_test(any_length_with_odd_values_anywhere),
        cmocka_unit_test(zeros_of_either_sign),
        cmocka_unit_test(nothing_finite),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
