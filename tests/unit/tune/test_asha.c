#include "base/memory.h"
#include "tune/pruner.h"
#include "unit.h"

#include <math.h>

enum {
    MOST_REPORTS = 9
};

/* Returns the report at which the trial is told to stop; negative if that is for being poor. */
static int64_t play(pruning_t *rule, int64_t trial, const double *scores)
{
    rule->trial = trial;
    for (int64_t reports = 1; reports <= MOST_REPORTS; reports++) {
        train_stop_reason_t decision;
        assert_ok(asha_pruner.decide(rule, reports, scores[reports - 1], &decision));
        if (decision)
            return decision == TRAIN_STOP_SWEEP ? -reports : reports;
    }
    return 0;
}

/* Worked by hand. Rungs lie at 1 and 3, and the cutoff is the 2/3 quantile of those there before.
 */
static const struct {
    double scores[MOST_REPORTS];
    int64_t ending;
} trials[] = {
    {{1, 0, 10}, 9},      /* the first always passes */
    {{4, 0, 9}, -3},      /* 4 >= 1; 9 < 10 */
    {{2.9}, -1},          /* 1 + (4 - 1) * 2/3 = 3 */
    {{NAN}, -1},          /* and it ranks last in later cutoffs */
    {{2.9, -99, 9.7}, 9}, /* of NaN, 1, 2.9, 4: 2.9, and a tie passes; of 9, 10: 9.667 */
    {{3.3, 0, 9.79}, -3}, /* of NaN, 1, 2.9, 2.9, 4: 2.9; of 9, 9.7, 10: 9.8 */
    {{9, 0, NAN}, -3},
};

static void play_all(const char *directory, double sign)
{
    json_auto_t *options = json_pack("{si si}", "max_t", 9, "reduction_factor", 3);
    pruning_t rule = {options, .directory = (char *)directory, .mode = sign > 0 ? "max" : "min"};
    /* The second round is that of a resumed sweep, in which every answer stands. */
    for (size_t i = 0; i < 2 * COUNT_OF(trials); i++) {
        double scores[MOST_REPORTS];
        for (int report = 0; report < MOST_REPORTS; report++)
            scores[report] = sign * trials[i % COUNT_OF(trials)].scores[report];
        assert_int_equal(play(&rule, (int64_t)(i % COUNT_OF(trials)), scores),
                         trials[i % COUNT_OF(trials)].ending);
    }
}

TEST(decisions_follow_the_rule_when_higher_is_better)
{
    play_all(*state, 1);
}

TEST(and_when_lower_is)
{
    play_all(*state, -1);
}

TEST(rungs_grow_from_the_grace_period_to_the_end)
{
    static const int64_t expected[] = {2, 8, 32, 100, INT64_MAX};
    json_auto_t *options = json_pack("{si si}", "grace_period", 2, "max_t", 100);
    pruning_t rule = {.source = options};
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        assert_int_equal(asha_pruner.next_decision(&rule, i ? expected[i - 1] : 0), expected[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_directory(decisions_follow_the_rule_when_higher_is_better),
        test_in_directory(and_when_lower_is),
        cmocka_unit_test(rungs_grow_from_the_grace_period_to_the_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
