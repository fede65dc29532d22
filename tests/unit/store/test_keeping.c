/* When a save is due, what is kept, and when a job stops for its time limit. */
#include "one_fault.h"
#include "store/policy/keep_policy.h"
#include "store/policy/save_schedule.h"
#include "store/policy/snapshot_schedule.h"
#include "store/policy/stop_margin.h"
#include "unit.h"

/* A character for each checkpoint: a digit for its merit, n for none, i if it is interim, s if it
 * is spared, I if both, and u if it is not counted. In the answer, those that go are dashes. */
static path_t choose_by(keep_rule_t rule, const char *kinds)
{
    kept_checkpoint_t all[16];
    size_t count = strlen(kinds);
    for (size_t i = 0; i < count; i++)
        all[i] = (kept_checkpoint_t){.merit = is_digit(kinds[i]) ? (double)(kinds[i] - '0') : NAN,
                                     .is_counted = kinds[i] != 'u',
                                     .is_interim = strchr("iI", kinds[i]),
                                     .is_spared = strchr("sI", kinds[i])};
    bool cannot_rank;
    assert_ok(keep_policy_choose(rule, all, count, &cannot_rank));
    path_t answer = path_format("%s%s", kinds, cannot_rank ? "?" : "");
    for (size_t i = 0; i < count; i++)
        if (all[i].goes)
            answer.text[i] = '-';
    return answer;
}

static path_t choose(int64_t keep, bool is_ranked, const char *kinds)
{
    return choose_by((keep_rule_t){keep, is_ranked, 0}, kinds);
}

TEST(the_last_few_stay_beside_the_best)
{
    assert_string_equal(choose_by((keep_rule_t){1, true, 3}, "1923421").text, "-9--421");
    assert_string_equal(choose_by((keep_rule_t){1, true, 2}, "9123i").text, "9-23i");
    assert_string_equal(choose_by((keep_rule_t){1, true, 9}, "912").text, "912");
}

static save_schedule_t timed_schedule(double every_s, bool is_auto)
{
    return save_schedule_make((interval_t){every_s, 0, is_auto}, (interval_t){.seconds = -1});
}

TEST(a_count_falls_on_its_multiples_or_on_the_first_chance_after_one)
{
    save_schedule_t schedule =
        save_schedule_make((interval_t){-1, 100, false}, (interval_t){3600, 0, false});
    const struct {
        trial_point_t last, now;
        bool is_due;
    } cases[] = {{{0, 0}, {99, 0}, false},         {{0, 0}, {100, 0}, true},
                 {{100, 0}, {100, 0}, false},      {{150, 0}, {200, 0}, true},
                 {{150, 0}, {407, 0}, true},       {{101, 3599}, {102, 3599.9}, false},
                 {{101, 3599}, {102, 3600}, true}, {{101, 3600}, {102, 7199}, false}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(save_schedule_has_date(&schedule, cases[i].last, cases[i].now),
                         cases[i].is_due);
    assert_false(schedule.saves_interim);
}

TEST(a_snapshot_is_due_by_its_cost_and_one_hiccup_does_not_put_it_off)
{
    const interval_t automatic = {.seconds = -1}, timed = {.seconds = 0.01};
    assert_float_equal(snapshot_interval_s(automatic, 0, 0), 0.25, 1e-6);
    assert_float_equal(snapshot_interval_s(automatic, 0.03, 0), 2, 1e-6);
    assert_float_equal(snapshot_interval_s(automatic, 5, 0.03), 2, 1e-6);
    assert_float_equal(snapshot_interval_s(timed, 5, 5), 0.01, 1e-6);
}

TEST(the_newest_or_the_best_and_the_latest_stay)
{
    assert_string_equal(choose(2, false, "9123").text, "--23");
    assert_string_equal(choose(2, true, "9n3521").text, "9--5-1");
    assert_string_equal(choose(1, true, "4414").text, "---4");
    assert_string_equal(choose(0, false, "123").text, "123");
    assert_string_equal(choose(1, true, "nnn").text, "nnn?");
}

TEST(spared_and_uncounted_ones_stay)
{
    assert_string_equal(choose(1, false, "1s2u3").text, "-s-u3");
    assert_string_equal(choose(2, false, "1s2").text, "-s2");
}

TEST(an_interim_one_changes_nothing_for_the_others_and_gives_way_to_any)
{
    assert_string_equal(choose(0, false, "1ii2i").text, "1--2i");
    assert_string_equal(choose(1, false, "12i").text, "-2i");
    assert_string_equal(choose(1, true, "921i").text, "9-1i");
    assert_string_equal(choose(1, false, "Ii").text, "Ii");
}

TEST(without_memory_nothing_goes)
{
    kept_checkpoint_t all[] = {{.is_counted = true}, {.is_counted = true}};
    fault_at(1);
    assert_int_equal(keep_policy_choose((keep_rule_t){.keep = 1}, all, 2, &(bool){false}),
                     TRAIN_ERR_MEMORY);
    assert_true(fault_has_fired() && !all[0].goes && !all[1].goes);
}

/* The first second in which one is due, after a save at 0; or -1. */
static int first_due(save_schedule_t schedule, save_moment_t moment, experience_t experience,
                     save_reason_t expected)
{
    for (int second = 0; second < 100000; second++) {
        moment.now = second;
        save_reason_t reason = save_schedule_decide(&schedule, moment, experience);
        if (reason == SAVE_NOT_DUE)
            continue;
        assert_true(reason == expected && save_schedule_is_near(&schedule, moment));
        return second;
    }
    return -1;
}

TEST(a_save_is_due_by_the_interval_by_experience_or_to_be_timed)
{
    const save_moment_t idle = {0}, saving = {.is_saving = true}, timed = {.is_cost_known = true};
    const experience_t cheap = {100, 0.01, 1, 0}, dear = {1e5, 500, 1, 1};
    int best_s = (int)ceil(experience_checkpoint_interval_s(dear));
    assert_true(best_s > INTERIM_INTERVAL_S);
    assert_int_equal(first_due(timed_schedule(30, false), idle, dear, SAVE_FOR_INTERVAL), 30);
    assert_int_equal(first_due(timed_schedule(30, false), saving, dear, SAVE_NOT_DUE), -1);
    assert_int_equal(first_due(timed_schedule(0, false), idle, cheap, SAVE_NOT_DUE), -1);
    assert_int_equal(first_due(timed_schedule(-1, true), idle, dear, SAVE_FOR_INTERVAL), best_s);
    assert_int_equal(first_due(timed_schedule(-1, false), idle, cheap, SAVE_AS_INTERIM), 600);
    assert_int_equal(first_due(timed_schedule(-1, false), idle, dear, SAVE_AS_INTERIM), best_s);
    save_schedule_t limited = {.every_s = 30, .measure_at = 10};
    assert_int_equal(first_due(limited, idle, cheap, SAVE_TO_MEASURE), 10);
    assert_int_equal(first_due(limited, timed, cheap, SAVE_FOR_INTERVAL), 30);
}

#define HOUR_S 3600.0
#define assert_margin(limit_s, measured_s, under_way_s, bytes, expected) \
    assert_float_equal(stop_margin_s(30, limit_s, (save_costs_t){measured_s, under_way_s, bytes}), \
                       expected, 0.01)

TEST(the_margin_is_the_grace_period_until_a_save_needs_more)
{
    assert_margin(HOUR_S, 0, -1, 0, 30);
    assert_margin(HOUR_S, 10, -1, 100000000000, 30);
    assert_margin(HOUR_S, 35, -1, 0, 57.5);
    assert_margin(100, 35, -1, 0, 50);
    assert_margin(70, 35, -1, 0, 45.25);
}

TEST(a_save_under_way_must_end_first_and_one_that_takes_longer_is_the_new_measure)
{
    assert_margin(HOUR_S, 35, 5, 0, 87.5);
    assert_margin(HOUR_S, 35, 100, 0, 155);
}

TEST(until_one_is_timed_the_size_decides_but_never_takes_over_half)
{
    assert_margin(HOUR_S, 0, -1, 2500000000, 155);
    assert_margin(200, 0, -1, 2500000000, 100);
    assert_float_equal(stop_margin_measure_after_s(30, HOUR_S), 360, 0.01);
    assert_float_equal(stop_margin_measure_after_s(30, 24 * HOUR_S), INTERIM_INTERVAL_S, 0.01);
    assert_true(isinf(stop_margin_measure_after_s(30, 60)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_newest_or_the_best_and_the_latest_stay),
        cmocka_unit_test(the_last_few_stay_beside_the_best),
        cmocka_unit_test(a_count_falls_on_its_multiples_or_on_the_first_chance_after_one),
        cmocka_unit_test(a_snapshot_is_due_by_its_cost_and_one_hiccup_does_not_put_it_off),
        cmocka_unit_test(spared_and_uncounted_ones_stay),
        cmocka_unit_test(an_interim_one_changes_nothing_for_the_others_and_gives_way_to_any),
        cmocka_unit_test(without_memory_nothing_goes),
        cmocka_unit_test(a_save_is_due_by_the_interval_by_experience_or_to_be_timed),
        cmocka_unit_test(the_margin_is_the_grace_period_until_a_save_needs_more),
        cmocka_unit_test(
            a_save_under_way_must_end_first_and_one_that_takes_longer_is_the_new_measure),
        cmocka_unit_test(until_one_is_timed_the_size_decides_but_never_takes_over_half),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
