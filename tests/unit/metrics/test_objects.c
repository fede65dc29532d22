/* Metric objects used alone, with no context; and histograms. */
#include "base/clock.h"
#include "base/memory.h"
#include "base/number/number.h"
#include "fake_clock.h"
#include "formats/attachments/histogram.h"
#include "unit.h"

#include <math.h>
#include <stdio.h>
#include <sys/mman.h>
#include <train/metric.h>

static train_metric_t *builtin(train_builtin_t kind)
{
    train_metric_t *metric;
    assert_ok(train_metric_create_builtin(kind, NULL, &metric));
    return metric;
}

static void give(train_metric_t *metric, double value, size_t count)
{
    assert_ok(train_metric_update(
        metric, &(train_metric_input_t){sizeof(train_metric_input_t), value, .count = count},
        NULL));
}

TEST(a_loss_runs_weighted_and_its_copy_goes_its_own_way)
{
    train_metric_t *loss = builtin(TRAIN_METRIC_LOSS), *copy;
    assert_true(isnan(train_metric_value(loss)) && isnan(train_metric_running_value(loss)));
    give(loss, 1, 3);
    give(loss, 5, 1);
    assert_ok(train_metric_copy(loss, &copy));
    train_metric_clear(loss);
    give(loss, 7, 1);
    assert_string_equal(train_metric_display(loss), "Loss: 7 (running 7)");
    train_metric_destroy(loss);
    assert_true(train_metric_value(copy) == 5 && train_metric_running_value(copy) == 2);
    assert_int_equal(train_metric_direction(copy), TRAIN_LOWER_IS_BETTER);
    train_metric_destroy(copy);
}

static train_status_t count_epochs(void *state, const train_metric_input_t *input,
                                   const train_progress_t *progress, double *value, double *weight)
{
    *value = *(double *)state += (double)progress->epoch;
    *weight = 1;
    return input->custom ? TRAIN_ERR_ARGUMENT : TRAIN_OK;
}

TEST(a_program_s_own_metric_gets_the_progress)
{
    double total = 0;
    char name[] = "Mine";
    train_metric_t *metric, *copy;
    train_metric_class_t class = {
        sizeof class,          name, "Counts", "e", TRAIN_HIGHER_IS_BETTER, TRAIN_REDUCE_MAX,
        .update = count_epochs};
    assert_ok(train_metric_create(&class, &total, &metric));
    name[0] = 'X';
    for (int64_t epoch = 1; epoch <= 3; epoch++)
        assert_ok(train_metric_update(
            metric, NULL, &(train_progress_t){sizeof(train_progress_t), .epoch = epoch}));
    assert_string_equal(train_metric_display(metric), "Mine: 6 e (running 6)");
    assert_int_equal(
        train_metric_update(
            metric, &(train_metric_input_t){sizeof(train_metric_input_t), .custom = name}, NULL),
        TRAIN_ERR_ARGUMENT);
    assert_int_equal(train_metric_update(metric, &(train_metric_input_t){0}, NULL),
                     TRAIN_ERR_ARGUMENT);
    assert_int_equal(train_metric_copy(metric, &copy), TRAIN_ERR_ARGUMENT);
    train_metric_destroy(metric);
}

TEST(ties_padding_nans_and_bad_labels_are_not_right_answers)
{
    const float scores[] = {1, 1, 1, 1, 0, 9, NAN, 0};
    int32_t labels[] = {0, 1, -100, 0};
    train_metric_t *accuracy = builtin(TRAIN_METRIC_ACCURACY);
    train_metric_input_t batch = {sizeof batch, .count = 4, .classes = 2, .scores = scores,
                                  .labels = labels};
    assert_ok(train_metric_update(accuracy, &batch, NULL));
    assert_true(train_metric_value(accuracy) == 1.0 / 3);
    labels[1] = 2;
    assert_int_equal(train_metric_update(accuracy, &batch, NULL), TRAIN_ERR_ARGUMENT);
    assert_contains(train_last_error(), "item 1 has the label 2");
    train_metric_destroy(accuracy);
}

TEST(time_is_measured_between_updates)
{
    train_metric_t *step_time = builtin(TRAIN_METRIC_STEP_TIME),
                   *throughput = builtin(TRAIN_METRIC_THROUGHPUT);
    fake_clock_start();
    for (int64_t iteration = 0; iteration <= 10; iteration += 10) {
        assert_true(isnan(train_metric_value(step_time)) && isnan(train_metric_value(throughput)));
        clock_sleep(iteration ? 0.05 : 0);
        train_metric_update(step_time, NULL,
                            &(train_progress_t){sizeof(train_progress_t), .iteration = iteration});
        give(throughput, 0, 100);
    }
    assert_true(fabs(train_metric_value(step_time) - 0.005) < 1e-9);
    assert_true(fabs(train_metric_value(throughput) - 2000) < 1e-3);
    train_metric_destroy(step_time);
    train_metric_destroy(throughput);
}

TEST(memory_is_read_again_only_after_200_ms)
{
    enum {
        BYTES = 50000000
    };
    fake_clock_start();
    train_metric_t *memory = builtin(TRAIN_METRIC_PROCESS_MEMORY),
                   *machine = builtin(TRAIN_METRIC_CPU_MEMORY);
    double before = train_metric_value(memory);
    void *block = mmap(NULL, BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    while (train_metric_update(memory, NULL, NULL) == TRAIN_OK
           && train_metric_value(memory) == before)
        clock_sleep(0.01);
    assert_true(fake_clock_passed_s() >= 0.2 && fake_clock_passed_s() < 0.22
                && train_metric_running_value(memory) >= before + 0.045);
    assert_string_equal(train_metric_name(machine), "CPU Memory");
    assert_string_equal(train_metric_unit(machine), "Gb");
    assert_int_equal(train_metric_direction(machine), TRAIN_LOWER_IS_BETTER);
    munmap(block, BYTES);
    train_metric_destroy(memory);
    train_metric_destroy(machine);
}

TEST(histograms_merge_exactly_and_read_back)
{
    const double values[] = {0, -0.0, 1, 1.01, -3, 1e-300, -1e30, 1e30, 0.5, NAN, INFINITY, 7};
    buffer_t whole = {0}, first = {0}, second = {0}, text = {0}, parsed = {0};
    assert_true(histogram_make(&whole, NULL, values, 12) && histogram_make(&first, NULL, values, 9)
                && histogram_make(&second, NULL, values + 9, 3)
                && histogram_merge(&first, second.data, second.size));
    assert_true(histogram_totals(&whole).count == 10 && histogram_totals(&whole).non_finite == 2);
    assert_true(whole.data && first.data && first.size == whole.size
                && !memcmp(first.data, whole.data, whole.size));
    histogram_format(&text, &whole);
    assert_contains(buffer_text(&text), "[0.5,0.53125,1],[1,1.0625,2]");
    json_t *object = json_loadb(text.data, text.size, JSON_DECODE_INT_AS_REAL, NULL);
    assert_true(histogram_parse(&parsed, object) && parsed.data && whole.data
                && parsed.size == whole.size && !memcmp(parsed.data, whole.data, whole.size));
    json_decref(object);
    buffer_t *all[] = {&whole, &first, &second, &text, &parsed};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        buffer_free(all[i]);
}

TEST(brief_numbers_have_five_digits)
{
    static const struct {
        double value;
        const char *text;
    } cases[] = {{0.123456789, "0.12346"},
                 {-2.5, "-2.5"},
                 {9.9999999, "10"},
                 {100, "100"},
                 {123456.7, "123457"},
                 {1.23456789e12, "1.2346e12"},
                 {3.00000001e-9, "3e-9"},
                 {9999.99999, "10000"},
                 {0, "0"},
                 {NAN, "NaN"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(number_brief(cases[i].value).text, cases[i].text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loss_runs_weighted_and_its_copy_goes_its_own_way),
        cmocka_unit_test(a_program_s_own_metric_gets_the_progress),
        cmocka_unit_test(ties_padding_nans_and_bad_labels_are_not_right_answers),
        cmocka_unit_test(time_is_measured_between_updates),
        cmocka_unit_test(memory_is_read_again_only_after_200_ms),
        cmocka_unit_test(histograms_merge_exactly_and_read_back),
        cmocka_unit_test(brief_numbers_have_five_digits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
