/* Host lists, durations, options and other small inputs. */
#include "config/settings.h"
#include "hosts.h"
#include "pace.h"
#include "slurm.h"
#include "unit.h"

#include <math.h>

static void expect_hosts(hosts_t *hosts, const char *expected)
{
    buffer_t got = {0};
    for (size_t i = 0; i < hosts->count; i++)
        buffer_printf(&got, "%s:%d ", hosts->all[i].name, hosts->all[i].slots);
    assert_string_equal(buffer_text(&got), expected);
    buffer_free(&got);
    hosts_free(hosts);
}

TEST(host_files_take_the_usual_forms)
{
    hosts_t hosts = {0};
    assert_ok(hosts_parse_file(
        &hosts, "# all\r\n\r\n a slots = 4 max_slots=8#x\r\nb:2\rc\n\tc\nme@d.x max-slots=3", "f"));
    expect_hosts(&hosts, "a:4 b:2 c:2 me@d.x:3 ");
}

TEST(a_bad_host_file_names_the_line)
{
    static const char *const texts[] = {"a\r\nb slots=0", "a\nb slot=2", "\nb:", "a\n-b",
                                        "a\nb c",         "a\nb slots",  "\nb;c"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        hosts_t hosts = {0};
        assert_int_equal(hosts_parse_file(&hosts, texts[i], "f"), TRAIN_ERR_SETTING);
        assert_contains(train_last_error(), "f: line 2: ");
        hosts_free(&hosts);
    }
}

TEST(ranks_fill_hosts_in_order_and_then_evenly)
{
    hosts_t hosts = {0};
    assert_ok(hosts_parse_list(&hosts, "a:3,b:2,c"));
    hosts_fit(&hosts, 4);
    expect_hosts(&hosts, "a:3 b:1 ");
    assert_ok(hosts_parse_list(&hosts, "a,b,c"));
    hosts_fit(&hosts, 8);
    expect_hosts(&hosts, "a:3 b:3 c:2 ");
}

TEST(durations_have_units_and_are_never_guessed)
{
    static const struct {
        const char *text;
        double seconds;
    } cases[] = {{"90", 90},      {"90s", 90},       {"5m", 300},     {"2h", 7200},
                 {"1h30m", 5400}, {"1:30:00", 5400}, {"250ms", 0.25}, {"1.5d", 129600},
                 {"1:30", -1},    {"", -1},          {"-1", -1},      {"5x", -1},
                 {"1h30", -1},    {"NaN", -1},       {"1,5h", -1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        double seconds;
        assert_true((duration_parse(cases[i].text, &seconds) ? seconds : -1) == cases[i].seconds);
    }
    assert_true(slurm_parse_time("1-02:03:04\n") == 93784 && slurm_parse_time("1:59") == 119);
    assert_true(isinf(slurm_parse_time("UNLIMITED\n")) && isinf(slurm_parse_time("")));
}

TEST(options_of_other_versions_are_read_as_far_as_they_are_known)
{
    json_t *settings;
    struct {
        train_options_t known;
        int64_t newer;
    } options = {{.size = offsetof(train_options_t, trial), .experiment = "e", .trial = "beyond"},
                 0};
    assert_ok(settings_for_library(&options.known, &settings));
    assert_true(json_object_get(settings, "experiment") && !json_object_get(settings, "trial"));
    json_decref(settings);
    options.known.size = sizeof options;
    assert_ok(settings_for_library(&options.known, &settings));
    json_decref(settings);
    options.newer = 1;
    assert_int_equal(settings_for_library(&options.known, &settings), TRAIN_ERR_ARGUMENT);
    options.known.size = 0;
    assert_int_equal(settings_for_library(&options.known, &settings), TRAIN_ERR_ARGUMENT);
}

TEST(a_warning_waits_for_many_times_the_usual_step)
{
    pace_t pace = {.step = -1};
    for (int64_t step = 0; step < 3; step++)
        pace_observe(&pace, step, 0, 60);
    pace_observe(&pace, 2, 0, 590);
    assert_int_equal(pace_stall_level(&pace), STALL_NONE);
    pace_observe(&pace, 2, 0, 20);
    assert_int_equal(pace_stall_level(&pace), STALL_WARNING);
    assert_true(pace_observe(&pace, 2, 1, 1));
    assert_int_equal(pace_stall_level(&pace), STALL_NONE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(host_files_take_the_usual_forms),
        cmocka_unit_test(a_bad_host_file_names_the_line),
        cmocka_unit_test(ranks_fill_hosts_in_order_and_then_evenly),
        cmocka_unit_test(durations_have_units_and_are_never_guessed),
        cmocka_unit_test(options_of_other_versions_are_read_as_far_as_they_are_known),
        cmocka_unit_test(a_warning_waits_for_many_times_the_usual_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
