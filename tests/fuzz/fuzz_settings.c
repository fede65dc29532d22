/* What users write: the value of every setting, a number, a config file and a sweep's file. */
#include "base/number/number.h"
#include "config/documents/document.h"
#include "config/params.h"
#include "config/values.h"
#include "support.h"
#include "tune/sweep_file.h"

#include <math.h>

static void read_number(const char *text)
{
    double value, again;
    char digits[NUMBER_ROOM + 1];
    if (!text_to_number(text, &value))
        return;
    *number_format(digits, value) = '\0';
    REQUIRE(text_to_number(digits, &again) && (again == value || isnan(value)));
    number_brief(value);
}

/* Each name, as every type. */
static void read_params(const settings_t *settings)
{
    params_t params = {0};
    json_auto_t *given = settings_given_params(settings);
    REQUIRE(params_init(&params, settings) == TRAIN_OK);
    FOR_EACH_MEMBER (given, name, unused) {
        for (param_type_t type = PARAM_DOUBLE; type <= PARAM_STRING; type++) {
            const void *items = NULL;
            size_t count = 0;
            params_read(&params, name, type, &(param_value_t){0});
            params_read(&params, path_format("%s.0", name).text, type, &(param_value_t){0});
            if (type != PARAM_BOOL
                && params_read_list(&params, name, type, &items, &count) == TRAIN_OK)
                REQUIRE(items || !count);
        }
    }
    for (size_t i = 0; i < params.lists.count; i++) {
        json_decref(params.lists.all[i].items);
        free(params.lists.all[i].values);
    }
    free(params.lists.all);
    json_decref(params.read);
    json_decref(params.unreported);
    json_decref(params.set_lists);
}

/* It takes the layer. */
static void read_settings(json_t *layer)
{
    settings_t settings = {0};
    if (settings_resolve(layer, NULL, true, &settings) == TRAIN_OK)
        read_params(&settings);
    settings_clear(&settings);
    json_decref(layer);
}

/* What is strict JSON means the same to the loose reader. */
static void compare_json_readers(const char *text)
{
    json_auto_t *strict = NULL, *loose = NULL;
    if (json_parse_object(text, strlen(text), "it", &strict) == TRAIN_OK)
        REQUIRE(loose_json_parse(text, strlen(text), "it", &loose) == TRAIN_OK
                && json_equal(strict, loose));
}

static void read_file(const char *path)
{
    read_settings(json_pack("{ss}", "config", path));
    read_settings(json_pack("{s[ss]}", "params", path, path));

    sweep_file_t sweep;
    buffer_auto_t notes = {0};
    if (sweep_file_load(path, &sweep, &notes) == TRAIN_OK) {
        REQUIRE(sweep.point_count > 0);
        json_auto_t *values = json_array();
        for (size_t i = 0; i < sweep.space.count; i++)
            REQUIRE(json_array_append_new(values, domain_at(&sweep.space.all[i], i % 2 ? 0 : 0.999))
                    == 0);
        json_auto_t *filled = space_fill(&sweep.space, values);
        json_decref(space_flatten(filled));
        json_decref(sweep.searcher->draw
                        ? sweep.searcher->draw(&sweep.space, 1, MIN(sweep.point_count, 20), false)
                        : NULL);
    }
    sweep_file_free(&sweep);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(data, size);
    json_t *settings = json_object();
    for (const setting_t *setting = setting_table; setting->field.key; setting++)
        setting_put_variable(settings, setting, text, "it");
    json_decref(settings);
    read_number(text);
    compare_json_readers(text);
    read_settings(json_pack("{s{so}}", "set", "a", json_text(text)));
    /* A config file may name a parameter file, which must not be just any file of the machine's. */
    if (!memchr(data, '/', size)) {
        const char *directory = fuzz_directory();
        fuzz_put(directory, "file", data, size);
        read_file(path_join(directory, "file").text);
        fuzz_put(directory, "file.yaml", data, size);
        read_file(path_join(directory, "file.yaml").text);
    }
    free(text);
    return 0;
}
