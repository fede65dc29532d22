/* What a starter's own words and status say of an attempt. */
#include "unit.h"
#include "watchdog/outcome.h"

static int status_after(int starter_status, const char *messages)
{
    job_t job;
    job_init(&job, 2, &(settings_t){0});
    job.started = job.size;
    outcome_t outcome = outcome_of_starter(&job, "mpirun", starter_status, messages, "");
    assert_int_equal(outcome.failure->rank, 1);
    int status = outcome.exit_status;
    outcome_free(&outcome);
    job_free(&job);
    return status;
}

TEST(a_killed_wrapper_gives_one_status_however_the_starter_then_ends)
{
    const char *killed =
        "mpirun noticed that process rank 1 with PID 0 on node a exited on signal 9 (Killed).";
    assert_int_equal(status_after(137, killed), 137);
    assert_int_equal(status_after(143, killed), 137);
    assert_int_equal(status_after(1, killed), 137);
}

TEST(an_abort_keeps_its_status)
{
    assert_int_equal(status_after(7, "MPI_ABORT was invoked on rank 1 in communicator"), 7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_killed_wrapper_gives_one_status_however_the_starter_then_ends),
        cmocka_unit_test(an_abort_keeps_its_status),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
