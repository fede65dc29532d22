#include "tune/distributions.h"
#include "tune/importance.h"
#include "tune/searcher.h"
#include "unit.h"

enum {
    TRIALS = 40,
    AXES = 3
};

static const goal_t goal = {.ranking.direction = TRAIN_LOWER_IS_BETTER};

/* A sweep with `auto`, whose last axis does nothing. */
static json_t *shares_after_search(int64_t seed, size_t count, double signal, double noise)
{
    static const axis_t axes[AXES] = {[2] = {4, .is_unordered = true}};
    double points[TRIALS][AXES];
    observation_t trials[TRIALS];
    standing_t standings[TRIALS];
    json_auto_t *params = json_array();
    uint64_t state = (uint64_t)seed;
    for (study_t study = {axes, AXES, trials, 0, seed}; study.count < count; study.count++) {
        double *point = points[study.count];
        assert_ok(study_suggest(&study, auto_searcher.propose, point));
        double loss = signal * (pow(point[0] - 0.6, 2) + pow(point[1] - 0.3, 2) / 10)
                      + noise * random_normal(&state);
        trials[study.count] = (observation_t){point, FATE_FINISHED, loss, 1};
        standings[study.count] = (standing_t){
            study.count, {(int64_t)study.count, 1}, .score = loss, .course = COURSE_RUN};
        json_array_append_new(params,
                              json_pack("{sf sf si}", "lr", pow(10, 4 * point[0] - 5), "decay",
                                        point[1], "batch", 32 << (int)(4 * point[2])));
    }
    standings_rank(standings, count, &goal);
    return importance_find(standings, count, params);
}

static void check_sweeps(double noise)
{
    int inert = 0, first = 0;
    for (int64_t seed = 0; seed < 100; seed++) {
        json_auto_t *shares = shares_after_search(seed, TRIALS, 1, noise);
        double lr = json_get_number(shares, "lr", NAN),
               decay = json_get_number(shares, "decay", NAN),
               batch = json_get_number(shares, "batch", 0);
        assert_true(lr + decay + batch <= 1);
        inert += batch > 0.1;
        first += lr > fmax(decay, batch);
    }
    print_message("noise %g: inert over a tenth in %d, planted first in %d\n", noise, inert, first);
    assert_in_range(inert, 0, 5);
    assert_in_range(first, 95, 100);
}

TEST(
    after_a_search_has_crowded_its_trials_the_planted_parameter_comes_first_and_the_inert_one_gets_little)
{
    check_sweeps(0);
    check_sweeps(0.005);
}

TEST(pure_noise_is_put_down_to_no_parameter_and_a_few_trials_give_no_answer)
{
    double explained = 0;
    for (int64_t seed = 0; seed < 10; seed++) {
        json_auto_t *shares = shares_after_search(seed, TRIALS, 0, 1);
        FOR_EACH_MEMBER (shares, name, share)
            explained += json_number_value(share) / 10;
    }
    assert_true(explained < 0.2);
    assert_null(shares_after_search(0, 7, 1, 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            after_a_search_has_crowded_its_trials_the_planted_parameter_comes_first_and_the_inert_one_gets_little),
        cmocka_unit_test(pure_noise_is_put_down_to_no_parameter_and_a_few_trials_give_no_answer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
