#include "tune/searcher.h"
#include "unit.h"

enum {
    MOST = 260
};

static const searcher_t *const searchers[] = {&tpe_searcher, &auto_searcher};
static double points[MOST][3];
static observation_t trials[MOST];

static const double *suggest(study_t *study, const searcher_t *searcher)
{
    double *point = points[study->count];
    assert_ok(study_suggest(study, searcher->propose, point));
    for (size_t d = 0; d < study->dimensions; d++)
        assert_true(point[d] >= 0 && point[d] < 1
                    && point[d] == axis_snap(&study->axes[d], point[d]));
    trials[study->count++] = (observation_t){point, FATE_RUNNING, 0, 0};
    return point;
}

static void end(size_t index, fate_t fate, double loss)
{
    trials[index] = (observation_t){points[index], fate, loss, 1};
}

static double bowl(const double *point)
{
    return pow(point[0] - 0.3, 2) + pow(point[1] - 0.65, 2) + (point[2] == 0.5 ? 0 : 0.2);
}

/* The best of 60 random points is below 0.001 about one time in eight. */
TEST(with_four_trials_at_a_time_they_find_the_bottom_of_a_bowl_and_keep_apart)
{
    static const axis_t axes[] = {{.levels = 0}, {.levels = 10}, {3, .is_unordered = true}};
    for (size_t s = 0; s < COUNT_OF(searchers); s++) {
        int found = 0;
        for (int64_t seed = 0; seed < 9; seed++) {
            double least = INFINITY;
            for (study_t study = {axes, 3, trials, 0, seed}; study.count < 60;) {
                const double *point = suggest(&study, searchers[s]);
                for (size_t i = study.count - MIN(study.count, 4); i + 1 < study.count; i++)
                    assert_memory_not_equal(points[i], point, sizeof points[i]);
                if (study.count > 3)
                    end(study.count - 4, FATE_FINISHED, bowl(points[study.count - 4]));
                least = fmin(least, bowl(point));
            }
            found += least < 0.001;
        }
        assert_in_range(found, 7, 9);
    }
}

TEST(they_keep_away_from_where_trials_fail_or_are_stopped)
{
    static const axis_t axes[] = {{.levels = 0}, {.levels = 0}};
    for (size_t variant = 0; variant < 4; variant++) {
        int poor = 0;
        for (study_t study = {axes, 2, trials, 0, 1}; study.count < 60;) {
            const double *point = suggest(&study, searchers[variant % 2]);
            /* Those that are stopped look the best, by their losses alone. */
            end(study.count - 1,
                point[0] < 0.3 ? FATE_FINISHED
                : variant / 2  ? FATE_STOPPED
                               : FATE_FAILED,
                point[0] < 0.3 ? 1 + fabs(point[0] - 0.1) + fabs(point[1] - 0.5) : 0);
            poor += study.count > 20 && point[0] >= 0.3;
        }
        assert_in_range(poor, 0, 14); /* 28 by chance */
    }
}

TEST(no_point_of_a_finite_space_is_tried_twice_until_all_have_been)
{
    static const axis_t axes[] = {
        {.levels = 4}, {3, .is_unordered = true}, {2, .is_unordered = true}};
    for (size_t s = 0; s < COUNT_OF(searchers); s++) {
        for (study_t study = {axes, 3, trials, 0, 1}; study.count < 30;) {
            const double *point = suggest(&study, searchers[s]);
            for (size_t i = 0; i + 1 < study.count && study.count <= 24; i++)
                assert_memory_not_equal(points[i], point, sizeof points[i]);
            end(study.count - 1, FATE_FINISHED, point[0]);
        }
    }
}

TEST(losses_that_are_all_alike_or_vast_give_sound_points_in_a_study_of_any_size)
{
    static const axis_t axes[] = {{.levels = 0}};
    static const double losses[][3] = {{1, 1, 1}, {1e308, -1e308, 0}, {0, 1e-320, 1e300}};
    for (size_t variant = 0; variant < 2 * COUNT_OF(losses); variant++) {
        for (study_t study = {axes, 1, trials, 0, 1}; study.count < MOST;) {
            bool asks = study.count < 15 || (study.count >= 199 && study.count <= 201);
            if (asks)
                suggest(&study, searchers[variant % 2]);
            else
                points[study.count++][0] = 0.5;
            end(study.count - 1, FATE_FINISHED, losses[variant / 2][study.count % 3]);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(with_four_trials_at_a_time_they_find_the_bottom_of_a_bowl_and_keep_apart),
        cmocka_unit_test(they_keep_away_from_where_trials_fail_or_are_stopped),
        cmocka_unit_test(no_point_of_a_finite_space_is_tried_twice_until_all_have_been),
        cmocka_unit_test(
            losses_that_are_all_alike_or_vast_give_sound_points_in_a_study_of_any_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
