/* Durations, and options from other versions. */
#include "base/memory.h"
#include "config/settings.h"
#include "config/values.h"
#include "site/slurm.h"
#include "unit.h"

#include <math.h>

TEST(durations_have_units_and_are_never_guessed)
{
    static const struct {
        const char *text;
        double seconds;
    } cases[] = {{"90", 90},        {"90s", 90},       {"5m", 300},     {"2h", 7200},
                 {"1h30m", 5400},   {"1:30:00", 5400}, {"250ms", 0.25}, {"1.5d", 129600},
                 {"1:30", -1},      {"", -1},          {"-1", -1},      {"5x", -1},
                 {"1h30", -1},      {"NaN", -1},       {"1,5h", -1},    {"1-00:00:00", 86400},
                 {"2-12", 216000},  {"1-0:30", 88200}, {"1-", -1},      {"1-2-3", -1},
                 {"1-1:1:1:1", -1}, {"1e-3", 0.001}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        double seconds;
        assert_true((duration_parse(cases[i].text, &seconds) ? seconds : -1) == cases[i].seconds);
    }
    assert_true(slurm_parse_time("1-02:03:04\n") == 93784 && slurm_parse_time("1:59") == 119);
    assert_true(isinf(slurm_parse_time("UNLIMITED\n")) && isinf(slurm_parse_time("")));
}

TEST(sizes_have_units_of_1024_in_any_spelling)
{
    static const struct {
        const char *text;
        int64_t bytes;
    } cases[] = {{"0", 0},          {"100", 100},        {"100B", 100},
                 {"2k", 2048},      {"512M", 512 << 20}, {"512 MB", 512 << 20},
                 {"1.5g", 3 << 29}, {"1GiB", 1 << 30},   {"3T", INT64_C(3) << 40},
                 {"", -1},          {"-1", -1},          {"0.5", -1},
                 {"G", -1},         {"2X", -1},          {"2GBs", -1},
                 {"2iB", -1},       {"1,5G", -1},        {"NaN", -1},
                 {"1e9T", -1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *settings = json_object();
        train_status_t status =
            setting_put_text(settings, setting_find("checkpoint_memory"), cases[i].text, "it");
        assert_int_equal(status, cases[i].bytes < 0 ? TRAIN_ERR_SETTING : TRAIN_OK);
        assert_int_equal(json_get_int(settings, "checkpoint_memory", -1), cases[i].bytes);
    }
}

TEST(options_of_other_versions_are_read_as_far_as_they_are_known)
{
    settings_t settings = {0};
    struct {
        train_options_t known;
        int64_t newer;
    } options = {{.size = offsetof(train_options_t, trial), .experiment = "e", .trial = "beyond"},
                 0};
    assert_ok(settings_resolve(NULL, &options.known, false, &settings));
    assert_true(settings.experiment && !settings.trial);
    settings_clear(&settings);
    options.known.size = sizeof options;
    assert_ok(settings_resolve(NULL, &options.known, false, &settings));
    settings_clear(&settings);
    options.newer = 1;
    assert_int_equal(settings_resolve(NULL, &options.known, false, &settings), TRAIN_ERR_ARGUMENT);
    options.known.size = 0;
    assert_int_equal(settings_resolve(NULL, &options.known, false, &settings), TRAIN_ERR_ARGUMENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations_have_units_and_are_never_guessed),
        cmocka_unit_test(sizes_have_units_of_1024_in_any_spelling),
        cmocka_unit_test(options_of_other_versions_are_read_as_far_as_they_are_known),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
