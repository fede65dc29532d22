#include "base/random.h"
#include "simulated_job.h"
#include "unit.h"

#include <math.h>

enum {
    MOST_RANKS = 400
};

static simulated_job_t job_of(int size, int ranks_per_node)
{
    int leaders[MOST_RANKS];
    for (int rank = 0; rank < size; rank++)
        leaders[rank] = rank - rank % ranks_per_node;
    return simulated_job_create(leaders, size);
}

static void pass_time(simulated_job_t *job, double seconds)
{
    for (int tick = 0; tick < lround(seconds * 10); tick++)
        simulated_round_all(job, 0.1);
}

static void run_steps(simulated_job_t *job, int rank, int64_t first, int64_t end)
{
    for (int64_t step = first; step < end; step++) {
        simulated_log(job, rank, "a", rank, 1);
        simulated_move(job, rank, (position_t){step + 1, 0});
    }
}

static void expect_row(simulated_job_t *job, int64_t step, int ranks, bool late)
{
    const row_t *row = simulated_row(job);
    assert_true(row && row->head.step == step && row->values[0].ranks == ranks
                && row->head.late == late);
}

TEST(every_rank_has_one_parent_and_few_children)
{
    int leaders[MOST_RANKS], claimed[MOST_RANKS] = {0};
    for (int rank = 0; rank < MOST_RANKS; rank++)
        leaders[rank] = rank < 100 ? 0 : 100 + rank % 50;
    for (int rank = 0; rank < MOST_RANKS; rank++) {
        layout_t layout = layout_compute(leaders, MOST_RANKS, rank);
        assert_true(layout.parent < rank && layout.node_count == 51);
        for (int i = 0; i < layout.child_count; i++) {
            layout_t child = layout_compute(leaders, MOST_RANKS, layout.children[i]);
            assert_true(child.parent == rank && child.height <= layout.child_heights[i]);
            claimed[layout.children[i]]++;
        }
    }
    for (int rank = 1; rank < MOST_RANKS; rank++)
        assert_int_equal(claimed[rank], 1);
}

TEST(a_rank_one_step_behind_is_waited_for_however_far_steps_skip)
{
    simulated_job_t job = job_of(2, 2);
    simulated_log(&job, 0, "a", 1, 1);
    simulated_move(&job, 0, (position_t){1000, 0});
    pass_time(&job, 100);
    assert_null(simulated_row(&job));
    run_steps(&job, 1, 0, 1);
    pass_time(&job, 0.1);
    expect_row(&job, 0, 2, false);
    simulated_job_free(&job);
}

TEST(a_silent_rank_is_given_up_on_alone_and_may_rejoin)
{
    /* Rank 3 shares a node with rank 2, which is not far enough ahead to know that it is silent. */
    simulated_job_t job = job_of(4, 2);
    run_steps(&job, 0, 0, 2);
    run_steps(&job, 1, 0, 1);
    run_steps(&job, 2, 0, 1);
    pass_time(&job, 9.9);
    assert_null(simulated_row(&job));
    pass_time(&job, 1.1);
    expect_row(&job, 0, 3, false);
    assert_null(simulated_row(&job));

    run_steps(&job, 3, 0, 1);
    run_steps(&job, 1, 1, 2);
    run_steps(&job, 2, 1, 2);
    pass_time(&job, 1);
    expect_row(&job, 0, 1, true);
    assert_null(simulated_row(&job));
    run_steps(&job, 3, 1, 2);
    pass_time(&job, 0.1);
    expect_row(&job, 1, 4, false);
    simulated_job_free(&job);
}

TEST(a_rank_that_keeps_moving_is_waited_for_however_far_behind)
{
    simulated_job_t job = job_of(2, 2);
    run_steps(&job, 0, 0, 50);
    for (int step = 0; step < 5; step++) {
        pass_time(&job, 9);
        run_steps(&job, 1, step, step + 1);
        pass_time(&job, 0.1);
        expect_row(&job, step, 2, false);
    }
    simulated_job_free(&job);
}

enum {
    STEPS = 12,
    NAMES = 5
};

typedef struct totals {
    double sum[STEPS][NAMES], weight[STEPS][NAMES];
} totals_t;

static void act_at_random(simulated_job_t *job, uint64_t *seed, totals_t *expected)
{
    int rank = (int)(random_next(seed) % (uint64_t)job->size),
        name = (int)(random_next(seed) % NAMES);
    position_t at = job->ranks[rank].progress.position;
    uint64_t action = random_next(seed) % 100;
    double value = (double)(random_next(seed) % 1000), weight = (double)(1 + random_next(seed) % 3);
    if (action < 40) {
        simulated_round(job, rank, action < 2 ? 6 : 0.01, random_next(seed) % 600);
    } else if (action < 85) {
        simulated_log(job, rank, (char[]){(char)('a' + name), '\0'}, value, weight);
        expected->sum[at.step][name] += value * weight;
        expected->weight[at.step][name] += weight;
    } else if (action < 92 || at.step + 2 >= STEPS) {
        simulated_move(job, rank, (position_t){at.step, at.part + 1});
    } else {
        simulated_move(job, rank, (position_t){at.step + 1 + (int64_t)action % 2, 0});
    }
}

TEST(any_schedule_adds_up_to_what_a_plain_merge_gives)
{
    int late_lines = 0;
    for (uint64_t run = 0; run < 150; run++) {
        uint64_t seed = run;
        totals_t expected = {0}, got = {0};
        int size = 1 + (int)(random_next(&seed) % 40);
        simulated_job_t job = job_of(size, 1 + (int)(random_next(&seed) % 20));
        for (int action = 0; action < 200 * size; action++)
            act_at_random(&job, &seed, &expected);
        for (int rank = 0; rank < size; rank++)
            simulated_move(&job, rank, POSITION_END);
        simulated_round_all(&job, 0);
        assert_true(merge_is_finished(job.ranks[0].merge));

        int64_t step = 0;
        for (const row_t *row; (row = simulated_row(&job));) {
            assert_true(row->head.late || row->head.step >= step);
            step = row->head.late ? step : row->head.step;
            late_lines += row->head.late;
            for (const row_value_t *value = row->values; value < row->values + row->count;
                 value++) {
                got.sum[row->head.step][value->name->text[0] - 'a'] +=
                    round(value->value * value->weight);
                got.weight[row->head.step][value->name->text[0] - 'a'] += value->weight;
            }
        }
        assert_memory_equal(&got, &expected, sizeof got);
        simulated_job_free(&job);
    }
    assert_true(late_lines > 0);
}

TEST(equal_values_stay_exact_and_close_ones_keep_their_spread)
{
    simulated_job_t job = job_of(3, 3);
    for (int rank = 0; rank < 3; rank++) {
        simulated_log(&job, rank, "same", 0.1, 1);
        simulated_log(&job, rank, "close", 1e9 + rank, 1);
        simulated_move(&job, rank, POSITION_END);
    }
    simulated_round_all(&job, 0);
    const row_t *row = simulated_row(&job);
    assert_true(row && row->values[0].value == 0.1
                && fabs(row->values[1].std - sqrt(2.0 / 3)) < 1e-12);
    simulated_job_free(&job);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_rank_has_one_parent_and_few_children),
        cmocka_unit_test(a_rank_one_step_behind_is_waited_for_however_far_steps_skip),
        cmocka_unit_test(a_silent_rank_is_given_up_on_alone_and_may_rejoin),
        cmocka_unit_test(a_rank_that_keeps_moving_is_waited_for_however_far_behind),
        cmocka_unit_test(any_schedule_adds_up_to_what_a_plain_merge_gives),
        cmocka_unit_test(equal_values_stay_exact_and_close_ones_keep_their_spread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
