/* When a rank, or a job, counts as stalled. */
#include "unit.h"
#include "watchdog/pace.h"

#include <math.h>

TEST(a_warning_waits_for_many_times_the_usual_step)
{
    pace_t pace = {.step = -1};
    for (int64_t step = 0; step < 3; step++)
        pace_observe(&pace, step, 0, 60);
    pace_observe(&pace, 2, 0, 590);
    assert_int_equal(pace_stall_level(&pace), STALL_NONE);
    pace_observe(&pace, 2, 0, 20);
    assert_int_equal(pace_stall_level(&pace), STALL_WARNING);
    assert_true(pace_observe(&pace, 2, 1, 1));
    assert_int_equal(pace_stall_level(&pace), STALL_NONE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_warning_waits_for_many_times_the_usual_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
