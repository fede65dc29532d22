/* The arithmetic of examples/transformer. */
#include "transformer/adam.h"
#include "transformer/model.h"
#include "unit.h"

#include <math.h>

enum {
    CONTEXT = 6,
    PROBES = 100 /* weights of each matrix */
};

/* A token comes twice, so that its row's gradient is a sum. */
static const uint8_t window[CONTEXT + 1] = {3, 95, 0, 3, 41, 17, 60};

static int make_model(void **state)
{
    static model_t model;
    *state = &model;
    if (!model_init(&model, 2, 2 * HEAD_WIDTH, CONTEXT, 7))
        return 1;
    /* Larger weights make attention choosy, and lift its gradients above the rounding. */
    for (size_t i = 0; i < model.weights.count; i++)
        model.weights.values[i] *= 2;
    return 0;
}

static int free_model(void **state)
{
    model_free(*state);
    return 0;
}

static double measured_slope(model_t *model, float *weight)
{
    float kept = *weight, above = kept + 0.004F, below = kept - 0.004F;
    *weight = above;
    double rise = model_loss(model, window);
    *weight = below;
    rise -= model_loss(model, window);
    *weight = kept;
    return rise / (above - below);
}

static void the_gradient_of_every_matrix_agrees_with_finite_differences(void **state)
{
    model_t *model = *state;
    model_learn(model, window);
    size_t covered = 0;
    for (size_t i = 0; i < model->matrix_count; i++) {
        matrix_t matrix = model->matrices[i].matrix;
        size_t count = matrix.rows * matrix.columns;
        double error = 0, size = 0;
        /* An odd stride reaches every column. */
        for (size_t at = 0; at < count; at += (count / PROBES) | 1) {
            double slope = measured_slope(model, &matrix.values[at]);
            error = hypot(error, matrix.gradient[at] - slope);
            size = hypot(size, slope);
        }
        if (!(error < 0.005 * size))
            fail_msg("%s: off by %g of %g", model->matrices[i].name, error, size);
        covered += count;
    }
    assert_int_equal(covered, model->weights.count);
}

static void learning_a_window_again_doubles_the_gradient(void **state)
{
    model_t *model = *state;
    const float *slope = &model->of_position.gradient[0];
    model_learn(model, window);
    float once = *slope;
    model_learn(model, window);
    assert_true(once != 0 && *slope == 2 * once);
}

static void a_prediction_does_not_see_the_later_tokens(void **state)
{
    model_t *model = *state;
    size_t row_bytes = model->scores.columns * sizeof(float);
    float *before = test_malloc(CONTEXT * row_bytes);
    uint8_t changed[CONTEXT];
    memcpy(changed, window, CONTEXT);
    changed[3]++;

    model_predict(model, window, CONTEXT);
    memcpy(before, model->scores.values, CONTEXT * row_bytes);
    const float *last = model_predict(model, changed, CONTEXT);
    assert_memory_equal(model->scores.values, before, 3 * row_bytes);
    assert_memory_not_equal(last, before + (CONTEXT - 1) * model->scores.columns, row_bytes);
    test_free(before);
}

TEST(adam_moves_its_own_weights_by_the_rate_under_a_steady_gradient)
{
    adam_t adam;
    float weights[4] = {0};
    const float gradient[4] = {1, 500, -0.02F, 1};
    assert_true(adam_init(&adam, 1, 2));
    for (int i = 0; i < 3; i++)
        adam_update(&adam, weights, gradient, 0.1F);
    adam_free(&adam);

    const float expected[4] = {0, -0.3F, 0.3F, 0};
    for (int i = 0; i < 4; i++)
        assert_true(fabsf(weights[i] - expected[i]) < 1e-4F);
}

#define test_with_model(name) cmocka_unit_test_setup_teardown(name, make_model, free_model)

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_with_model(the_gradient_of_every_matrix_agrees_with_finite_differences),
        test_with_model(learning_a_window_again_doubles_the_gradient),
        test_with_model(a_prediction_does_not_see_the_later_tokens),
        cmocka_unit_test(adam_moves_its_own_weights_by_the_rate_under_a_steady_gradient),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
