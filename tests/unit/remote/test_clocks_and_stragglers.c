/* Clock offsets and stragglers, from made-up readings. */
#include "remote/rank/clock_offset.h"
#include "remote/server/request_handlers.h"
#include "unit.h"

#include <stdlib.h>

#define SECOND INT64_C(1000000000)

/* Rank 0's clock is `offset_ns` ahead, and the two ways take different times. */
static void exchange(clock_offset_t *offset, int64_t now_ns, int64_t offset_ns, int64_t there_ns,
                     int64_t back_ns)
{
    clock_offset_add(offset, now_ns, now_ns + there_ns + offset_ns, now_ns + there_ns + back_ns,
                     false);
}

TEST(the_true_offset_lies_within_the_stated_error_at_both_ends)
{
    for (int64_t drift_ns = -900000; drift_ns <= 900000; drift_ns += 3000) {
        clock_offset_t at_start = {0}, at_end = {0};
        exchange(&at_start, 0, 1000 * SECOND, 2000, 900000);
        exchange(&at_start, 1000000, 1000 * SECOND, 700000, 9000);
        exchange(&at_end, 10 * SECOND, 1000 * SECOND + drift_ns, 30000, 1000);
        recording_head_t head = {.began.ns = 0, .ended.ns = 10 * SECOND};
        clock_offset_apply(at_start, at_end, &head);
        assert_in_range(head.clock_error_ns, 1, 45000);
        assert_true(llabs(head.began.ns - 1000 * SECOND) <= head.clock_error_ns);
        assert_true(llabs(head.ended.ns - 1010 * SECOND - drift_ns) <= head.clock_error_ns);
    }
}

TEST(one_host_has_one_clock_unless_the_readings_deny_it)
{
    clock_offset_t same = {0}, other = {0};
    recording_head_t head = {.began.ns = 5, .ended.ns = 9};
    clock_offset_add(&same, 100, 900, 1000, true);
    clock_offset_apply(same, (clock_offset_t){0}, &head);
    assert_true(head.began.ns == 5 && head.ended.ns == 9 && head.clock_error_ns == 0);
    clock_offset_add(&other, 100, SECOND, 1000, true);
    assert_true(other.least_ns == SECOND - 1000 && other.most_ns == SECOND - 100);
    clock_offset_apply((clock_offset_t){0}, (clock_offset_t){0}, &head);
    assert_int_equal(head.clock_error_ns, -1);
}

static rank_status_t steady(double waiting_share, int64_t steps)
{
    return (rank_status_t){
        .step = 10 * steps,
        .steps_in_window = steps,
        .waiting_share = waiting_share,
        .waiting_by_slice = {waiting_share, waiting_share, waiting_share, waiting_share}};
}

static int find(rank_status_t a, rank_status_t b, rank_status_t c, rank_status_t d)
{
    return straggler_find((const rank_status_t *[]){&a, &b, NULL, &c, &d}, 5);
}

TEST(a_straggler_is_the_rank_that_most_others_keep_waiting_for)
{
    rank_status_t waits = steady(0.3, 50), works = steady(0.1, 50);
    assert_int_equal(find(waits, waits, works, waits), 3);
    assert_int_equal(find(waits, steady(0.12, 50), waits, works), 4);
    assert_int_equal(find(works, works, works, waits), -1);
    assert_int_equal(find(waits, steady(0.25, 50), waits, waits), -1);
    assert_int_equal(straggler_find((const rank_status_t *[]){&works, NULL}, 2), -1);
}

TEST(one_hiccup_makes_no_straggler_unless_steps_are_few)
{
    rank_status_t held_up = {
        .steps_in_window = 50, .waiting_share = 0.2, .waiting_by_slice = {0, 0.8, 0, 0}};
    assert_int_equal(find(held_up, steady(0, 50), held_up, held_up), -1);
    assert_int_equal(find(held_up, steady(0, 2), held_up, held_up), 1);
}

TEST(a_rank_that_nobody_waits_for_must_be_both_slow_and_behind)
{
    rank_status_t usual = steady(0, 50), idle = {.step = -1}, late_window = steady(0, 20);
    late_window.step = usual.step;
    assert_int_equal(find(usual, usual, usual, steady(0, 20)), 4);
    assert_int_equal(find(usual, usual, usual, steady(0, 45)), -1);
    assert_int_equal(find(usual, late_window, usual, usual), -1);
    assert_int_equal(find(idle, usual, usual, usual), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_true_offset_lies_within_the_stated_error_at_both_ends),
        cmocka_unit_test(one_host_has_one_clock_unless_the_readings_deny_it),
        cmocka_unit_test(a_straggler_is_the_rank_that_most_others_keep_waiting_for),
        cmocka_unit_test(one_hiccup_makes_no_straggler_unless_steps_are_few),
        cmocka_unit_test(a_rank_that_nobody_waits_for_must_be_both_slow_and_behind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
