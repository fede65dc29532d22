/* The shuffle is a permutation, and looks like a random one. The seeds are fixed, and each bound on
 * a statistic is five standard deviations. */
#include "data_order/shuffle.h"
#include "unit.h"

#include <math.h>

static int compare(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

/* With as many places as things, that makes it a permutation. */
static void check_distinct(int64_t count, int64_t first_place, int64_t places)
{
    int64_t *things = calloc((size_t)places, sizeof *things);
    for (int64_t i = 0; i < places; i++)
        things[i] = shuffle_at(7, count % 3, count, first_place + i);
    qsort(things, (size_t)places, sizeof *things, compare);
    assert_true(things[0] >= 0 && things[places - 1] < count);
    for (int64_t i = 1; i < places; i++)
        assert_true(things[i - 1] < things[i]);
    free(things);
}

TEST(every_count_gets_a_permutation)
{
    for (int64_t count = 1; count <= 300; count++)
        check_distinct(count, 0, count);
    const int64_t larger[] = {1023, 1024, 1025, 7919, 60000, 65537, 131071};
    for (size_t i = 0; i < COUNT_OF(larger); i++)
        check_distinct(larger[i], 0, larger[i]);
    for (int bits = 18; bits < 63; bits++)
        check_distinct((INT64_C(1) << bits) + 1, (INT64_C(1) << bits) - 1999, 2000);
    check_distinct(INT64_MAX, INT64_MAX - 20000, 20000);
}

static void check_even(const int *tallies, int kinds, int draws)
{
    double expected = (double)draws / kinds, chi_square = 0;
    for (int i = 0; i < kinds; i++)
        chi_square += pow(tallies[i] - expected, 2) / expected;
    assert_true(fabs(chi_square - (kinds - 1)) < 5 * sqrt(2.0 * (kinds - 1)));
}

TEST(all_orders_of_five_things_are_as_likely_by_epoch_and_by_seed)
{
    for (int by_seed = 0; by_seed < 2; by_seed++) {
        int tallies[120] = {0};
        for (int draw = 0; draw < 24000; draw++) {
            int64_t things[5], order = 0;
            for (int i = 0; i < 5; i++) {
                things[i] = shuffle_at(by_seed ? (uint64_t)draw : 0, by_seed ? 0 : draw, 5, i);
                order *= i + 1;
                for (int before = 0; before < i; before++)
                    order += things[before] > things[i];
            }
            tallies[order]++;
        }
        check_even(tallies, COUNT_OF(tallies), 24000);
    }
}

TEST(a_sample_says_nothing_of_its_neighbour_or_of_the_next_epoch_or_seed)
{
    const int64_t counts[] = {1 << 16, 1000000, (INT64_C(1) << 40) + 16, INT64_MAX - 15};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        for (int other = 0; other < 3; other++) {
            int high[256] = {0}, low[256] = {0};
            for (int64_t place = 0; place < 20000; place += 2) {
                int64_t a = shuffle_at(1, 1, counts[i], place), sixteenth = counts[i] / 16;
                int64_t b =
                    shuffle_at(1 + (other == 0), 1 + (other == 1), counts[i], place + (other == 2));
                high[a / sixteenth * 16 + b / sixteenth]++;
                low[a % 16 * 16 + b % 16]++;
            }
            check_even(high, COUNT_OF(high), 10000);
            check_even(low, COUNT_OF(low), 10000);
        }
}

/* A network with too few rounds keeps the distance between places that share a half. */
TEST(the_distance_between_two_samples_is_any)
{
    const int64_t gaps[] = {1, 8, 9};
    for (size_t i = 0; i < COUNT_OF(gaps); i++) {
        int tallies[63] = {0};
        for (int epoch = 0; epoch < 200000; epoch++)
            tallies[(shuffle_at(3, epoch, 64, 0) - shuffle_at(3, epoch, 64, gaps[i]) + 64) % 64
                    - 1]++;
        check_even(tallies, COUNT_OF(tallies), 200000);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_count_gets_a_permutation),
        cmocka_unit_test(all_orders_of_five_things_are_as_likely_by_epoch_and_by_seed),
        cmocka_unit_test(a_sample_says_nothing_of_its_neighbour_or_of_the_next_epoch_or_seed),
        cmocka_unit_test(the_distance_between_two_samples_is_any),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
