/* Each wait must outlast those that it waits for. */
#include "fake_clock.h"
#include "unit.h"

#define MPIRUN_KILLS_AFTER_S 1.0

TEST(a_dying_job_drains_from_the_inside_out)
{
    double rank_s = DRAIN_UNTOLD_S_PER_LEVEL + DRAIN_SEND_S;
    const double rising[] = {LOOP_LONGEST_PAUSE_S, DRAIN_UNTOLD_S_PER_LEVEL, rank_s,
                             DRAIN_LINGER_S,       CRASH_DRAIN_WAIT_S,       WRAPPER_DRAIN_S,
                             SUPERVISOR_DRAIN_S,   CRASH_EXAMINE_WAIT_S,     OUTCOME_WAIT_S};
    for (size_t i = 1; i < COUNT_OF(rising); i++)
        assert_true(rising[i - 1] < rising[i]);
}

TEST(others_are_given_their_time)
{
    const double shorter_and_longer[][2] = {
        {HURRIED_MERGE_PATIENCE_S, MPIRUN_KILLS_AFTER_S},
        {MERGE_PATIENCE_S, DEFAULT_GRACE_S},
        {WRAPPER_TICK_S, LONGEST_COUNTED_GAP_S},
        {REPORT_DELAY_S, LEAST_STALL_WARNING_S},
        {WRITER_RETRY_S, WRITER_STALL_S},
        {WRITER_STALL_S, WRITER_HUNG_S},
    };
    for (size_t i = 0; i < COUNT_OF(shorter_and_longer); i++)
        assert_true(shorter_and_longer[i][0] < shorter_and_longer[i][1]);
}

TEST(progress_starts_a_stall_watch_again)
{
    stall_watch_t watch = {0};
    fake_clock_start();
    assert_false(stall_watch_expired(&watch, 1, WRITER_HUNG_S));
    clock_sleep(WRITER_HUNG_S - 1);
    assert_false(stall_watch_expired(&watch, 2, WRITER_HUNG_S));
    clock_sleep(WRITER_HUNG_S - 1);
    assert_false(stall_watch_expired(&watch, 2, WRITER_HUNG_S));
    clock_sleep(1);
    assert_true(stall_watch_expired(&watch, 2, WRITER_HUNG_S));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_dying_job_drains_from_the_inside_out),
        cmocka_unit_test(others_are_given_their_time),
        cmocka_unit_test(progress_starts_a_stall_watch_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
