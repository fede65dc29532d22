/* trial.json, as a later version may have left it. */
#include "store/file_names.h"
#include "store/record/trial.h"
#include "unit.h"

static const char later[] =
    "{\"format\":1,\"id\":\"0000000a\",\"name\":\"n\",\"status\":\"paused\",\"world_size\":2,"
    "\"future\":{\"a\":[1]},\"dropped\":0,\"views_complete\":true,\"metadata\":{},"
    "\"failure\":{\"kind\":\"meteor\",\"rank\":1,\"crater\":3.5},"
    "\"attempts\":[{\"id\":\"a\",\"status\":\"paused\",\"energy_j\":7}]}";

TEST(unknown_keys_and_values_survive_a_rewrite)
{
    trial_t *trial;
    json_auto_t *saved = NULL;
    put_file(*state, TRIAL_FILE, later);
    assert_ok(trial_open(*state, "000000bb", &trial));
    trial->record.dropped = 5;
    assert_ok(trial_save(trial));
    trial_close(trial);

    assert_ok(json_load_object(path_join(*state, TRIAL_FILE).text, &saved));
    const json_t *failure = json_object_get(saved, "failure");
    const json_t *attempt = json_array_get(json_object_get(saved, "attempts"), 0);
    AUTO_FREE char *future = json_to_text(json_object_get(saved, "future"));
    assert_int_equal(json_get_int(saved, "dropped", 0), 5);
    assert_string_equal(future, "{\"a\":[1]}");
    assert_string_equal(json_get_text(saved, "status", ""), "paused");
    assert_string_equal(json_get_text(failure, "kind", ""), "meteor");
    assert_true(json_get_number(failure, "crater", 0) == 3.5);
    assert_string_equal(json_get_text(attempt, "status", ""), "paused");
    assert_int_equal(json_get_int(attempt, "energy_j", 0), 7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_directory(unknown_keys_and_values_survive_a_rewrite)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
