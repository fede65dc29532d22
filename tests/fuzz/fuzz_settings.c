/* What users write: the value of every setting, a number, a config file and a sweep's file. */
#include "base/number/number.h"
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

static void read_file(const char *path)
{
    settings_t flags = {.source = json_pack("{ss}", "config", path)}, settings = {0};
    if (settings_resolve(flags.source, NULL, true, &settings) == TRAIN_OK)
        json_decref(settings_given_params(&settings));
    settings_clear(&settings);
    settings_clear(&flags);

    sweep_file_t sweep;
    if (sweep_file_load(path, &sweep) == TRAIN_OK) {
        REQUIRE(sweep.trial_count > 0);
        json_decref(sweep_trial_params(&sweep, 1, sweep.trial_count - 1));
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
    /* A config file may name a parameter file, which must not be just any file of the machine's. */
    if (!memchr(data, '/', size)) {
        const char *directory = fuzz_directory();
        fuzz_put(directory, "file", data, size);
        read_file(path_join(directory, "file").text);
    }
    free(text);
    return 0;
}
