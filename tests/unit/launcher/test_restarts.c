/* Whether a trial gets another attempt, how soon, and on which hosts. */
#include "supervisor/restarts.h"
#include "unit.h"

static const attempt_end_t in_time = {.time_left_s = INFINITY};

static remedy_t fail_on(restarts_t *restarts, failure_kind_t kind, char *host)
{
    failure_t failure = {.kind = kind, .host = host};
    return restarts_judge(restarts, &(outcome_t){.failure = &failure, .has_started_all = true},
                          in_time);
}

TEST(only_a_failure_that_a_restart_may_mend_gets_one)
{
    restarts_t restarts = {0};
    outcome_t failed = {.failure = &(failure_t){.kind = FAILURE_EXIT}}, for_good = failed;
    for_good.is_permanent = true;
    assert_int_equal(restarts_judge(&restarts, &failed, in_time), REMEDY_RESTART);
    assert_int_equal(restarts_judge(&restarts, &for_good, in_time), REMEDY_NONE);
    assert_int_equal(restarts_judge(&restarts, &(outcome_t){0}, in_time), REMEDY_NONE);
}

TEST(not_even_a_spare_follows_a_stop_a_lost_trial_or_the_time_limit)
{
    restarts_t restarts = {.most = 9};
    outcome_t lost = {.failure = &(failure_t){.kind = FAILURE_HOST, .host = "a"}};
    const attempt_end_t ends[] = {{.was_stopped = true, .time_left_s = 1},
                                  {.has_lost_trial = true, .time_left_s = 1},
                                  {.time_left_s = 0}};
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        assert_int_equal(restarts_judge(&restarts, &lost, ends[i]), REMEDY_NONE);
    assert_int_equal(restarts_judge(&restarts, &lost, (attempt_end_t){.time_left_s = 1}),
                     REMEDY_REPLACE_LOST_HOST);
}

TEST(restarts_run_out_however_well_the_trial_does_between_them)
{
    assert_false(restarts_are_left(&(restarts_t){0}));
    restarts_t restarts = {.most = 3};
    for (int used = 0; used < 3; used++) {
        assert_true(restarts_are_left(&restarts));
        assert_true(restarts_use(&restarts, true) == 0);
    }
    assert_false(restarts_are_left(&restarts));
}

TEST(the_wait_doubles_up_to_a_minute_and_a_checkpoint_ends_that)
{
    restarts_t restarts = {.most = INT_MAX};
    const double waits_s[] = {0, 1, 2, 4, 8, 16, 32, 60};
    for (int round = 0; round < 2; round++) {
        /* So many that a plain power of two would overflow. */
        for (size_t i = 0; i < 2000; i++)
            assert_true(restarts_use(&restarts, false) == waits_s[MIN(i, COUNT_OF(waits_s) - 1)]);
        assert_true(restarts_use(&restarts, true) == 0);
    }
}

TEST(a_lost_host_is_replaced_at_once_and_uses_no_restart)
{
    restarts_t restarts = {.most = 1};
    assert_int_equal(fail_on(&restarts, FAILURE_HOST, "a"), REMEDY_REPLACE_LOST_HOST);
    assert_string_equal(restarts.last_blamed.text, "a");
    assert_int_equal(fail_on(&restarts, FAILURE_HOST, "a"), REMEDY_REPLACE_LOST_HOST);
    assert_true(restarts_are_left(&restarts));
}

TEST(a_host_that_is_still_lost_is_awaited_for_a_minute_and_uses_no_restart)
{
    restarts_t restarts = {.most = 1};
    outcome_t unreached = {.failure = &(failure_t){.kind = FAILURE_HOST, .host = "a"}},
              unexplained = {.failure = &(failure_t){.kind = FAILURE_EXIT}},
              other = {.failure = &(failure_t){.kind = FAILURE_HOST, .host = "b"}};
    assert_int_equal(fail_on(&restarts, FAILURE_HOST, "a.example"), REMEDY_REPLACE_LOST_HOST);
    double waited_s = 0;
    for (int tries = 0; tries < 6; tries++) {
        assert_int_equal(restarts_judge(&restarts, tries % 2 ? &unreached : &unexplained, in_time),
                         REMEDY_AWAIT_LOST_HOST);
        waited_s += restarts_await_host(&restarts);
    }
    assert_true(waited_s == 63 && restarts_await_host(&restarts) < 0
                && restarts_are_left(&restarts));
    assert_int_equal(restarts_judge(&restarts, &other, in_time), REMEDY_REPLACE_LOST_HOST);
    restarts_forget_host(&restarts);
    assert_int_equal(restarts_judge(&restarts, &unexplained, in_time), REMEDY_RESTART);
}

TEST(snapshots_end_for_a_program_that_needs_the_storage_or_their_memory)
{
    restarts_t restarts = {0};
    outcome_t asking = {.failure = &(failure_t){.kind = FAILURE_EXIT}, .needs_storage = true},
              starved = {.failure = &(failure_t){.kind = FAILURE_OOM}};
    attempt_end_t with_snapshots = {.had_snapshots = true, .time_left_s = 1};
    assert_int_equal(restarts_judge(&restarts, &asking, in_time), REMEDY_DO_WITHOUT_SNAPSHOTS);
    assert_int_equal(restarts_judge(&restarts, &starved, with_snapshots),
                     REMEDY_DO_WITHOUT_SNAPSHOTS);
    assert_int_equal(restarts_judge(&restarts, &starved, in_time), REMEDY_RESTART);
}

TEST(a_host_is_replaced_for_two_failures_running_of_any_kinds)
{
    restarts_t restarts = {0};
    assert_int_equal(fail_on(&restarts, FAILURE_SIGNAL, "a"), REMEDY_RESTART);
    assert_int_equal(fail_on(&restarts, FAILURE_SIGNAL, "b"), REMEDY_RESTART);
    assert_int_equal(fail_on(&restarts, FAILURE_OOM, "a"), REMEDY_RESTART);
    assert_int_equal(fail_on(&restarts, FAILURE_HANG, "a"), REMEDY_REPLACE_FAILING_HOST);
    assert_string_equal(restarts.last_blamed.text, "a");
}

TEST(a_failure_that_is_no_host_s_blames_none_and_breaks_the_run)
{
    const failure_t blameless[] = {{.kind = FAILURE_NAN, .host = "a"},
                                   {.kind = FAILURE_SPIKE, .host = "a"},
                                   {.kind = FAILURE_MISMATCH, .host = "a"},
                                   {.kind = FAILURE_HANG}};
    restarts_t restarts = {0};
    for (size_t i = 0; i < COUNT_OF(blameless); i++) {
        assert_int_equal(fail_on(&restarts, FAILURE_EXIT, "a"), REMEDY_RESTART);
        for (int twice = 0; twice < 2; twice++)
            assert_int_equal(fail_on(&restarts, blameless[i].kind, blameless[i].host),
                             REMEDY_RESTART);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_failure_that_a_restart_may_mend_gets_one),
        cmocka_unit_test(not_even_a_spare_follows_a_stop_a_lost_trial_or_the_time_limit),
        cmocka_unit_test(restarts_run_out_however_well_the_trial_does_between_them),
        cmocka_unit_test(the_wait_doubles_up_to_a_minute_and_a_checkpoint_ends_that),
        cmocka_unit_test(a_lost_host_is_replaced_at_once_and_uses_no_restart),
        cmocka_unit_test(a_host_that_is_still_lost_is_awaited_for_a_minute_and_uses_no_restart),
        cmocka_unit_test(snapshots_end_for_a_program_that_needs_the_storage_or_their_memory),
        cmocka_unit_test(a_host_is_replaced_for_two_failures_running_of_any_kinds),
        cmocka_unit_test(a_failure_that_is_no_host_s_blames_none_and_breaks_the_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
