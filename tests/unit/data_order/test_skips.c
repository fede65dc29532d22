/* Skips, against a plain list of the data that is left. */
#include "base/random.h"
#include "data_order/skips.h"
#include "unit.h"

enum {
    STEPS = 600,
    LOOKED_AT = 200
};

TEST(any_skips_in_any_order_leave_out_just_what_their_steps_had)
{
    for (uint64_t seed = 0; seed < 200; seed++) {
        uint64_t chance = seed;
        int64_t left[STEPS];
        skips_t skips = {0}, copy = {0};
        for (int64_t step = 0; step < STEPS; step++)
            left[step] = step;
        for (int trips = 0; trips < 12; trips++) {
            size_t first = random_next(&chance) % 60, count = 1 + random_next(&chance) % 20;
            memmove(left + first, left + first + count, (STEPS - first - count) * sizeof *left);
            assert_ok(skips_add(&skips, (int64_t)first, (int64_t)count));
            assert_ok(skips_copy(&copy, &skips));
            for (int64_t step = 0; step < LOOKED_AT; step++)
                assert_int_equal(skips_data_step(&copy, step), left[step]);
        }
        assert_true(skips_data_step(&skips, INT64_MAX) == INT64_MAX);
        free(skips.all);
        free(copy.all);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_skips_in_any_order_leave_out_just_what_their_steps_had),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
