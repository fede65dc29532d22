#include "config/settings.h"

bool deepspeed_is_monitor(const char *key)
{
    return text_equals(key, "tensorboard") || text_equals(key, "csv_monitor");
}

static const char *job_id(void)
{
    const char *id = getenv("DLWS_JOB_ID");
    if (!id)
        id = getenv("DLTS_JOB_ID");
    return id ? id : "unknown-job-id";
}

static path_t monitor_directory(const char *key, const json_t *section)
{
    const char *job_name = json_get_text(section, "job_name", "DeepSpeedJobName");
    const char *output_path = json_get_text(section, "output_path", "");
    const json_t *given_path = json_object_get(section, "output_path");
    if (*job_name == '/')
        return path_format("%s", job_name);
    if (json_is_null(given_path))
        return path_format("~/%s/%s/logs/%s", key, job_id(), job_name);
    return path_format("%s/%s", *output_path ? output_path : ".", job_name);
}

train_status_t deepspeed_read_monitor(json_t *monitors, const char *key, json_t *section,
                                      const char *origin, buffer_t *ignored)
{
    if (json_is_null(section))
        return TRAIN_OK;
    if (!json_is_object(section))
        return FAIL(TRAIN_ERR_SETTING, "%s: expected an object, in { }", origin);
    FOR_EACH_MEMBER (section, name, value) {
        if (text_equals(name, "enabled")) {
            if (!json_is_boolean(value))
                return FAIL(TRAIN_ERR_SETTING, "%s: \"enabled\" must be true or false", origin);
        } else if (text_equals(name, "output_path") || text_equals(name, "job_name")) {
            if (!json_is_string(value) && !json_is_null(value))
                return FAIL(TRAIN_ERR_SETTING, "%s: \"%s\" must be a string", origin, name);
            TRY(path_refuse_url(json_get_text(section, name, ""), origin));
        } else {
            buffer_printf(ignored, ", %s.%s", key, name);
        }
    }
    json_t *directory = json_get_bool(section, "enabled")
                            ? json_text(path_absolute(monitor_directory(key, section).text).text)
                            : json_false();
    return json_object_set_new(monitors, key, directory) == 0 ? TRAIN_OK : FAIL_MEMORY();
}

const char *deepspeed_tensorboard_directory(const json_t *monitors, const char *fallback)
{
    return json_get_text(monitors, "tensorboard",
                         json_object_get(monitors, "tensorboard") ? NULL : fallback);
}

const char *deepspeed_csv_directory(const json_t *monitors)
{
    return json_get_text(monitors, "csv_monitor", NULL);
}
