/* Stopping and ending an attempt, on the fake clock. The tests play the wrappers of two hosts. */
#include "fake_clock.h"
#include "supervisor/stages.h"
#include "unit.h"

#define TURN_S 0.125
#define AN_HOUR_S 3600.0

enum {
    CONTROL = SIGUSR2,
    END = SIGTERM,
    RANKS = 2
};

static settings_t settings;
static job_t job;
static stages_t stages;
static bool is_frozen[RANKS], has_unreached_host;

static void tell(int rank, report_t report)
{
    json_auto_t *object = schema_to_json(&report_schema, &report);
    job_take_report(&job, rank, object);
}

static void tell_all(report_t report)
{
    for (int rank = 0; rank < RANKS; rank++)
        tell(rank, report);
}

static void launch(int started)
{
    fake_clock_start();
    job_free(&job);
    job_init(&job, RANKS, &settings);
    stages = (stages_t){&job, &settings, CONTROL, END, .time_limit = INFINITY};
    for (int rank = 0; rank < started; rank++)
        tell(rank, (report_t){.event = REPORT_STARTED, .host = rank ? "b" : "a"});
}

static int set_up(__attribute__((unused)) void **state)
{
    settings = (settings_t){.grace = NAN};
    is_frozen[1] = has_unreached_host = false;
    launch(RANKS);
    return 0;
}

/* Takes turns until there is a verdict, or that long has passed. */
static verdict_t watch_for(double seconds)
{
    verdict_t verdict = VERDICT_WAIT;
    for (double until = clock_now() + seconds; verdict == VERDICT_WAIT && clock_now() < until;) {
        clock_sleep(TURN_S);
        for (int rank = 0; rank < RANKS; rank++)
            if (!is_frozen[rank])
                job.ranks[rank].heard = job.clock;
        verdict = stages_watch(&stages, clock_now(), TURN_S, has_unreached_host);
    }
    return verdict;
}

/* It comes no sooner than that long from now, and within a turn of then. */
#define assert_verdict_after(seconds, verdict) \
    do { \
        assert_int_equal(watch_for((seconds)-TURN_S), VERDICT_WAIT); \
        assert_int_equal(watch_for(2 * TURN_S), verdict); \
    } while (0)

static int next_signal_after(double seconds)
{
    clock_sleep(seconds);
    return stages_continue_ending(&stages, clock_now());
}

static verdict_t signal_trainrun(int signal_number)
{
    return stages_take_signal(&stages, signal_number, clock_now());
}

static void ask_to_stop(void)
{
    assert_int_equal(signal_trainrun(SIGTERM), VERDICT_STOP);
    assert_int_equal(stages_begin_stopping(&stages, clock_now()), CONTROL);
}

static report_t answer(bool polls, bool is_saving)
{
    return (report_t){.event = REPORT_SIGNALLED,
                      .signal = SIGTERM,
                      .control_signals = 1,
                      .polls = polls,
                      .is_saving = is_saving};
}

TEST(a_job_that_is_well_is_left_alone_until_the_time_limit)
{
    stages.time_limit = clock_now() + AN_HOUR_S;
    assert_verdict_after(AN_HOUR_S, VERDICT_OUT_OF_TIME);
}

TEST(a_program_that_polls_has_the_grace_period)
{
    ask_to_stop();
    tell_all(answer(true, false));
    assert_verdict_after(DEFAULT_GRACE_S, VERDICT_GRACE_IS_OVER);
}

TEST(one_that_does_not_is_ended_promptly)
{
    ask_to_stop();
    tell_all(answer(false, false));
    assert_verdict_after(0.5, VERDICT_PREEMPTED);
}

TEST(wrappers_that_have_not_answered_get_longer)
{
    ask_to_stop();
    assert_verdict_after(1.625, VERDICT_PREEMPTED);
}

TEST(a_grace_period_that_was_given_holds_for_any_program_and_any_save)
{
    settings.grace = 100;
    for (int is_saving = 0; is_saving < 2; is_saving++) {
        launch(RANKS);
        ask_to_stop();
        tell_all(answer(false, is_saving));
        assert_verdict_after(100, VERDICT_GRACE_IS_OVER);
    }
}

TEST(time_in_a_save_is_added_to_the_usual_grace_period)
{
    ask_to_stop();
    tell_all(answer(true, true));
    assert_int_equal(watch_for(20), VERDICT_WAIT);
    tell_all(answer(true, false));
    assert_verdict_after(DEFAULT_GRACE_S, VERDICT_GRACE_IS_OVER);
}

TEST(a_save_that_never_ends_is_told_of_once_and_then_cut)
{
    ask_to_stop();
    tell(1, answer(false, true));
    assert_verdict_after(DEFAULT_GRACE_S, VERDICT_TELL_OF_SAVE);
    assert_verdict_after(SAVE_BESIDES_GRACE_S, VERDICT_GRACE_IS_OVER);
}

TEST(the_time_limit_cuts_a_grace_period_short)
{
    stages.time_limit = clock_now() + 5;
    ask_to_stop();
    tell_all(answer(true, true));
    assert_verdict_after(5, VERDICT_OUT_OF_TIME);
}

TEST(a_suspension_uses_none_of_the_grace_period)
{
    ask_to_stop();
    tell_all(answer(true, false));
    clock_sleep(AN_HOUR_S);
    stages_skip(&stages, AN_HOUR_S);
    assert_verdict_after(DEFAULT_GRACE_S, VERDICT_GRACE_IS_OVER);
}

TEST(only_a_second_interrupt_or_a_quit_is_urgent)
{
    ask_to_stop();
    assert_int_equal(signal_trainrun(SIGTERM), VERDICT_WAIT);
    assert_int_equal(signal_trainrun(SIGINT), VERDICT_WAIT);
    assert_int_equal(signal_trainrun(SIGINT), VERDICT_PREEMPTED_AT_ONCE);
    launch(RANKS);
    assert_int_equal(signal_trainrun(SIGQUIT), VERDICT_PREEMPTED_AT_ONCE);
    stages_begin_ending(&stages, clock_now());
    assert_int_equal(signal_trainrun(SIGQUIT), VERDICT_WAIT);
}

TEST(sigusr1_is_passed_on_and_leaves_the_first_control_signal_to_the_ending)
{
    assert_int_equal(signal_trainrun(SIGUSR1), VERDICT_STOP);
    assert_int_equal(stages_begin_stopping(&stages, clock_now()), SIGUSR1);
    assert_int_equal(stages_begin_ending(&stages, clock_now()), CONTROL);
    launch(RANKS);
    ask_to_stop();
    assert_int_equal(stages_begin_ending(&stages, clock_now()), 0);
}

TEST(a_control_signal_from_outside_reaches_the_wrappers_once)
{
    assert_int_equal(signal_trainrun(CONTROL), VERDICT_WAIT);
    assert_verdict_after(0.5, VERDICT_STOP);
    assert_int_equal(stages_begin_stopping(&stages, clock_now()), CONTROL);

    launch(RANKS);
    assert_int_equal(signal_trainrun(CONTROL), VERDICT_WAIT);
    tell_all(answer(true, false));
    assert_int_equal(watch_for(TURN_S), VERDICT_STOP);
    assert_int_equal(stages_begin_stopping(&stages, clock_now()), 0);
}

TEST(a_job_that_is_still_starting_is_not_asked_but_ended)
{
    launch(1);
    assert_int_equal(signal_trainrun(SIGTERM), VERDICT_PREEMPTED);
    assert_int_equal(stages_begin_ending(&stages, clock_now()), END);
}

TEST(a_sigterm_that_only_a_wrapper_tells_of_is_doubted_while_the_starter_may_exit)
{
    const report_t terminated = {.event = REPORT_SIGNALLED, .signal = SIGTERM};
    launch(1);
    tell(0, terminated);
    assert_verdict_after(3, VERDICT_PREEMPTED);

    launch(RANKS);
    tell(0, terminated);
    assert_int_equal(watch_for(TURN_S), VERDICT_STOP);
    assert_int_equal(stages_begin_stopping(&stages, clock_now()), CONTROL);
    assert_int_equal(watch_for(1), VERDICT_WAIT);
    tell_all(answer(false, false));
    assert_int_equal(watch_for(TURN_S), VERDICT_PREEMPTED);
}

TEST(a_sigterm_that_a_silent_host_never_confirms_is_a_failure_and_no_preemption)
{
    for (int polls = 0; polls < 2; polls++) {
        launch(RANKS);
        is_frozen[1] = true;
        tell(0, (report_t){.event = REPORT_SIGNALLED, .signal = SIGTERM, .polls = polls});
        assert_int_equal(watch_for(TURN_S), VERDICT_STOP);
        stages_begin_stopping(&stages, clock_now());
        assert_int_equal(watch_for(AN_HOUR_S), VERDICT_FAILED);
    }
}

TEST(a_failure_ends_the_job_at_once_but_an_abort_is_left_to_the_starter_for_a_while)
{
    tell(1, (report_t){.event = REPORT_ENDED, .failed = true});
    assert_int_equal(watch_for(TURN_S), VERDICT_FAILED);
    launch(RANKS);
    tell(1, (report_t){.event = REPORT_ENDED, .failed = true, .aborted = true});
    assert_verdict_after(ABORT_TAKES_AT_MOST_S, VERDICT_FAILED);
}

TEST(a_rank_that_the_starter_kills_at_our_request_does_not_take_the_blame)
{
    tell(1, (report_t){.event = REPORT_ENDED, .failed = true, .signal = SIGSEGV});
    stages_begin_ending(&stages, clock_now());
    for (int hours = 1; stages.stage != STAGE_KILLING; hours++)
        stages_continue_ending(&stages, clock_now() + hours * AN_HOUR_S);
    tell(0, (report_t){.event = REPORT_ENDED, .failed = true, .signal = SIGKILL});
    assert_int_equal(job.failed_rank, 1);
}

TEST(once_all_ranks_have_ended_only_a_preempted_job_needs_ending)
{
    stages.time_limit = clock_now() + 1;
    tell_all((report_t){.event = REPORT_ENDED, .stop_reason = TRAIN_STOP_REQUEST});
    assert_int_equal(watch_for(AN_HOUR_S), VERDICT_WAIT);
    launch(RANKS);
    tell_all((report_t){.event = REPORT_ENDED, .stop_reason = TRAIN_STOP_SIGNAL});
    assert_int_equal(watch_for(TURN_S), VERDICT_HAS_STOPPED);
    assert_int_equal(stages_begin_ending(&stages, clock_now()), END);
}

TEST(a_starter_that_waits_for_an_unreached_host_is_given_up_on)
{
    launch(1);
    has_unreached_host = true;
    assert_verdict_after(1, VERDICT_FAILED);
}

TEST(a_rank_that_finalizes_while_another_needs_it_ends_the_job)
{
    tell(0, (report_t){.event = REPORT_WAITING, .directory = "t", .library_collectives = 1});
    assert_int_equal(watch_for(1), VERDICT_WAIT);
    tell(1, (report_t){.event = REPORT_WAITING, .directory = "t", .finalizing = true});
    assert_int_equal(watch_for(TURN_S), VERDICT_DESERTED);
}

TEST(a_stall_is_warned_of_once_and_is_a_hang_only_with_a_timeout)
{
    for (int has_timeout = 0; has_timeout < 2; has_timeout++) {
        settings.hang_timeout = 60 * has_timeout;
        launch(RANKS);
        tell_all((report_t){.event = REPORT_STALLED, .level = STALL_WARNING, .overdue = true});
        assert_int_equal(watch_for(TURN_S), VERDICT_WARN_OF_STALL);
        assert_int_equal(watch_for(60), VERDICT_WAIT);
        tell_all((report_t){.event = REPORT_STALLED, .level = STALL_TIMEOUT, .overdue = true});
        assert_int_equal(watch_for(AN_HOUR_S), has_timeout ? VERDICT_HUNG : VERDICT_WAIT);
    }
}

TEST(with_no_timeout_a_silent_host_is_given_up_on_only_for_a_restart)
{
    is_frozen[1] = true;
    assert_int_equal(watch_for(AN_HOUR_S), VERDICT_WAIT);
    launch(RANKS);
    stages.may_restart = true;
    assert_verdict_after(30, VERDICT_HUNG);
}

TEST(an_ending_goes_on_as_soon_as_every_wrapper_has_answered)
{
    assert_int_equal(next_signal_after(AN_HOUR_S), 0);
    assert_int_equal(stages_begin_ending(&stages, clock_now()), CONTROL);
    assert_true(job.is_ending && stages_are_ending(&stages));
    for (int rank = 0; rank < RANKS; rank++) {
        assert_int_equal(next_signal_after(0), 0);
        tell(rank, answer(false, false));
    }
    assert_int_equal(next_signal_after(0), CONTROL);
    for (int rank = 0; rank < RANKS; rank++) {
        assert_int_equal(next_signal_after(0), 0);
        tell(rank, (report_t){.event = REPORT_DRAINED});
    }
    assert_int_equal(next_signal_after(0), END);
}

TEST(with_no_answers_each_stage_has_a_deadline_and_the_last_is_a_kill)
{
    const struct {
        double after_s;
        int signal_number;
    } steps[] = {{0.5, CONTROL}, {SUPERVISOR_DRAIN_S, END}, {3, SIGKILL}};
    stages_begin_ending(&stages, clock_now());
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        assert_int_equal(next_signal_after(steps[i].after_s - TURN_S), 0);
        assert_int_equal(next_signal_after(2 * TURN_S), steps[i].signal_number);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_job_that_is_well_is_left_alone_until_the_time_limit, set_up),
        cmocka_unit_test_setup(a_program_that_polls_has_the_grace_period, set_up),
        cmocka_unit_test_setup(one_that_does_not_is_ended_promptly, set_up),
        cmocka_unit_test_setup(wrappers_that_have_not_answered_get_longer, set_up),
        cmocka_unit_test_setup(a_grace_period_that_was_given_holds_for_any_program_and_any_save,
                               set_up),
        cmocka_unit_test_setup(time_in_a_save_is_added_to_the_usual_grace_period, set_up),
        cmocka_unit_test_setup(a_save_that_never_ends_is_told_of_once_and_then_cut, set_up),
        cmocka_unit_test_setup(the_time_limit_cuts_a_grace_period_short, set_up),
        cmocka_unit_test_setup(a_suspension_uses_none_of_the_grace_period, set_up),
        cmocka_unit_test_setup(only_a_second_interrupt_or_a_quit_is_urgent, set_up),
        cmocka_unit_test_setup(
            sigusr1_is_passed_on_and_leaves_the_first_control_signal_to_the_ending, set_up),
        cmocka_unit_test_setup(a_control_signal_from_outside_reaches_the_wrappers_once, set_up),
        cmocka_unit_test_setup(a_job_that_is_still_starting_is_not_asked_but_ended, set_up),
        cmocka_unit_test_setup(
            a_sigterm_that_only_a_wrapper_tells_of_is_doubted_while_the_starter_may_exit, set_up),
        cmocka_unit_test_setup(
            a_failure_ends_the_job_at_once_but_an_abort_is_left_to_the_starter_for_a_while, set_up),
        cmocka_unit_test_setup(
            a_sigterm_that_a_silent_host_never_confirms_is_a_failure_and_no_preemption, set_up),
        cmocka_unit_test_setup(a_rank_that_the_starter_kills_at_our_request_does_not_take_the_blame,
                               set_up),
        cmocka_unit_test_setup(once_all_ranks_have_ended_only_a_preempted_job_needs_ending, set_up),
        cmocka_unit_test_setup(a_starter_that_waits_for_an_unreached_host_is_given_up_on, set_up),
        cmocka_unit_test_setup(a_rank_that_finalizes_while_another_needs_it_ends_the_job, set_up),
        cmocka_unit_test_setup(a_stall_is_warned_of_once_and_is_a_hang_only_with_a_timeout, set_up),
        cmocka_unit_test_setup(with_no_timeout_a_silent_host_is_given_up_on_only_for_a_restart,
                               set_up),
        cmocka_unit_test_setup(an_ending_goes_on_as_soon_as_every_wrapper_has_answered, set_up),
        cmocka_unit_test_setup(with_no_answers_each_stage_has_a_deadline_and_the_last_is_a_kill,
                               set_up),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    job_free(&job);
    return failures;
}
