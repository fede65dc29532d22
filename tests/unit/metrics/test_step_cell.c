/* A step's value so far is the same, to the bit, wherever the collector has got to. */
#include "base/random.h"
#include "metrics/step_cell.h"
#include "unit.h"

enum {
    ACTIONS = 3000
};

typedef struct run {
    uint64_t collect_every; /* on average; 0 for never */
    double values[ACTIONS];
} run_t;

/* What the cell should hold. Its sums differ by rounding alone. */
typedef struct model {
    double sum, weighted_sum, weight, last;
    int count, choice;
} model_t;

static void act(recorder_t *recorder, uint64_t *seed, model_t *model)
{
    uint64_t action = random_next(seed) % 100;
    double value = (double)(random_next(seed) % 1000) / 7, weight = (double)(action % 3 + 1);
    int64_t step = recorder_position(recorder).step;
    if (action < 6) {
        recorder_advance(recorder, step + 1);
        *model = (model_t){.choice = model->choice};
    } else if (action < 20) {
        recorder_flush(recorder);
    } else if (action < 22) {
        model->choice = (int)(random_next(seed) % 5);
        assert_ok(recorder_set_reduction(recorder, "a", (train_reduction_t)model->choice));
    } else if (action < 30) {
        assert_ok(recorder_log_event(recorder, &(train_event_t){"a", value, step + 5}));
    } else if (action < 50) {
        assert_ok(recorder_log_weighted(recorder, "b", value, weight));
    } else {
        assert_ok(weight == 1 ? recorder_log(recorder, "a", value)
                              : recorder_log_weighted(recorder, "a", value, weight));
        *model = (model_t){model->sum + value,     model->weighted_sum + value * weight,
                           model->weight + weight, value,
                           model->count + 1,       model->choice};
    }
}

static void check(const cell_t *cell, const model_t *model)
{
    assert_int_equal(cell->ranks, model->count > 0);
    assert_int_equal(cell->choice.rank, model->choice < 0 ? NO_RANK : 3);
    assert_int_equal(cell->choice.reduction, MAX(model->choice, 0));
    assert_true(cell->weight == model->weight && cell->last == model->last);
    assert_true(fabs(cell->sum - model->sum) < 1e-9);
    assert_true(fabs(cell->weighted_sum - model->weighted_sum) < 1e-9);
}

static void play(run_t *run)
{
    recorder_t recorder = {.stepped = true};
    collector_t collector = {.recorder = &recorder, .rank = 3};
    source_t source = {0};
    names_t *names = names_create();
    const name_t *name;
    assert_ok(recorder_open(&recorder, names, 0, NULL, NULL));
    assert_ok(names_intern(names, "a", 1, &name));
    model_t model = {.choice = -1};
    for (uint64_t i = 0, seed = 1, timing = 2; i < ACTIONS; i++) {
        act(&recorder, &seed, &model);
        if (run->collect_every && random_next(&timing) % run->collect_every == 0)
            collector_run(&collector, &source);
        int64_t step;
        cell_t cell;
        assert_ok(step_cell_read(&collector, name->id, &step, &cell));
        assert_int_equal(step, recorder_position(&recorder).step);
        check(&cell, &model);
        run->values[i] = cell.ranks ? cell_reduce(&cell, cell.choice.reduction) : -1;
    }
    if (run->collect_every == 1)
        assert_int_equal(step_cell_backlog(&collector), 0);
    pthread_key_delete(recorder.ring_key);
    free(thread_ring);
    thread_ring = NULL;
    collector_free(&collector);
    source_free(&source);
    names_destroy(names);
}

TEST(the_collector_s_progress_changes_no_digit)
{
    static run_t runs[] = {
        {.collect_every = 0}, {.collect_every = 1}, {.collect_every = 7}, {.collect_every = 50}};
    for (size_t i = 0; i < COUNT_OF(runs); i++) {
        play(&runs[i]);
        assert_memory_equal(runs[i].values, runs[0].values, sizeof runs[0].values);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_collector_s_progress_changes_no_digit)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
