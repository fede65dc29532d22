/* Which snapshots may be used. */
#include "store/snapshots/generations.h"
#include "unit.h"

static attempt_record_t attempts[4];
static trial_record_t record;
static found_part_t parts[32];
static size_t part_count;

static void begin(void)
{
    memset(attempts, 0, sizeof attempts);
    attempts[0].id = "a";
    record.attempts.all = attempts;
    record.attempts.count = 1;
    part_count = 0;
}

/* Of three ranks. `ranks` has a digit for each part that has been found. */
static void find(const char *attempt, int64_t next_step, const char *ranks)
{
    for (; *ranks; ranks++) {
        held_seal_t held = {{.attempt = (char *)attempt,
                             .serial = next_step,
                             .next_step = next_step,
                             .rank = *ranks - '0',
                             .ranks = 3},
                            .slot = 1};
        parts[part_count++] = found_part_of(&held);
    }
}

static void add_attempt(attempt_record_t attempt)
{
    attempts[record.attempts.count++] = attempt;
}

/* The steps to try, and then any remarks. */
static path_t choose(int64_t after_step, bool heeds_failures)
{
    buffer_auto_t chosen = {0};
    strings_auto_t remarks = {0};
    generation_rule_t rule = {&record, after_step, heeds_failures};
    assert_ok(generations_choose(parts, part_count, rule, &chosen, &remarks));
    path_t text = {""};
    for (size_t i = 0; i < chosen.size / sizeof(generation_t); i++)
        text = path_format("%s%" PRId64 " ", text.text, ((generation_t *)chosen.data)[i].next_step);
    return path_format("%s%s", text.text, strings_brief(&remarks).text);
}

TEST(the_newest_with_a_part_for_every_rank_comes_first_and_a_checkpoint_wins_a_tie)
{
    begin();
    find("a", 5, "210210");
    find("a", 7, "0022");
    find("a", 6, "120");
    assert_string_equal(
        choose(-1, true).text,
        "6 5 the snapshot of step 7 is not used: no host has a whole part for rank 1");
    assert_string_equal(choose(7, true).text, "");
    find("a", 7, "1");
    assert_string_equal(choose(6, true).text, "7 ");
}

TEST(parts_of_two_attempts_never_make_a_whole)
{
    begin();
    add_attempt((attempt_record_t){.id = "b", .first_step = -1});
    find("a", 5, "01");
    find("b", 5, "2");
    assert_true(text_starts_with(choose(-1, true).text, "the snapshot of step 5 is not used"));
}

TEST(replicas_that_differ_show_in_the_tallies_of_which_a_copy_s_is_not_counted_again)
{
    begin();
    find("a", 5, "0012");
    parts[0].tally = parts[1].tally = 7;
    assert_string_equal(choose(-1, true).text,
                        "the snapshot of step 5 is not used: its replicas differ");
    parts[3].tally = (uint64_t)-7;
    assert_string_equal(choose(-1, true).text, "5 ");
}

TEST(none_outlasts_a_trip_or_an_attempt_that_went_back_behind_it)
{
    begin();
    find("a", 5, "012");
    find("a", 6, "012");
    find("stranger", 9, "012");
    add_attempt((attempt_record_t){.id = "b", .first_step = 5});
    assert_string_equal(choose(-1, true).text, "5 ");
    attempts[1].failure = &(failure_t){.kind = FAILURE_SPIKE};
    assert_string_equal(choose(-1, true).text, "");
}

TEST(after_two_failures_from_one_a_restart_takes_none_but_a_rescue_does)
{
    begin();
    find("a", 5, "012");
    find("a", 6, "012");
    attempt_record_t failed = {
        .id = "b", .first_step = 6, .snapshot = "a-6", .status = TRIAL_FAILED};
    add_attempt(failed);
    assert_string_equal(choose(-1, true).text, "6 5 ");
    add_attempt(failed);
    assert_string_equal(choose(-1, true).text,
                        "the snapshot of step 6 is not used: the job has failed twice from it");
    assert_string_equal(choose(-1, false).text, "6 5 ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            the_newest_with_a_part_for_every_rank_comes_first_and_a_checkpoint_wins_a_tie),
        cmocka_unit_test(parts_of_two_attempts_never_make_a_whole),
        cmocka_unit_test(
            replicas_that_differ_show_in_the_tallies_of_which_a_copy_s_is_not_counted_again),
        cmocka_unit_test(none_outlasts_a_trip_or_an_attempt_that_went_back_behind_it),
        cmocka_unit_test(after_two_failures_from_one_a_restart_takes_none_but_a_rescue_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
