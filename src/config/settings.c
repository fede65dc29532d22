#include "config/settings.h"

#include "config/documents/document.h"
#include "config/launch_spec.h"
#include "config/param_tree.h"
#include "config/param_values.h"
#include "config/recorded.h"
#include "config/references.h"
#include "config/values.h"

/* They end up in trial.json, which must stay readable and cheap to write. */
enum {
    MOST_SETTINGS_BYTES = 1 << 20,
    DEEPEST_NESTING = 32
};

static const field_t file_fields[] = {{FIELD(settings_t, given_params)},
                                      {FIELD(settings_t, monitors)},
                                      {FIELD(settings_t, warning)},
                                      {FIELD(settings_t, has_own_inputs)},
                                      {FIELD(settings_t, parent)},
                                      {FIELD(settings_t, keep_is_default)},
                                      {FIELD(settings_t, keep_by_is_default)},
                                      {0}};
static const schema_t file_schema = {sizeof(settings_t), file_fields};

static interval_t *interval_of(const settings_t *settings, const setting_t *setting)
{
    return (interval_t *)((char *)settings + setting->field.offset);
}

/* Its field is only the time. The other two forms are text. */
static void read_interval_text(interval_t *interval, const char *text)
{
    interval->is_auto = text_equals(text, "auto");
    if (!step_count_parse(text, &interval->steps))
        interval->steps = 0;
}

static bool write_interval_text(const interval_t *interval, const char *key, json_t *layer)
{
    path_t text =
        interval->is_auto ? path_format("auto") : path_format("%" PRId64 "steps", interval->steps);
    return (!interval->is_auto && !interval->steps)
           || json_object_set_new(layer, key, json_string(text.text)) == 0;
}

train_status_t settings_from_json(settings_t *settings, const json_t *layer)
{
    secrets_note_json(layer);
    for (const setting_t *setting = setting_table; setting->field.key; setting++) {
        if (!field_read(&setting->field, settings, layer))
            return FAIL_MEMORY();
        if (setting->type == TYPE_INTERVAL)
            read_interval_text(interval_of(settings, setting),
                               json_get_text(layer, setting->field.key, ""));
    }
    return schema_read(&file_schema, settings, layer);
}

json_t *settings_to_json(const settings_t *settings)
{
    json_auto_t *layer = schema_to_json(&file_schema, settings);
    for (const setting_t *setting = setting_table; layer && setting->field.key; setting++)
        if (!field_write(&setting->field, settings, layer)
            || (setting->type == TYPE_INTERVAL
                && !write_interval_text(interval_of(settings, setting), setting->field.key, layer)))
            return NULL;
    return json_incref(layer);
}

void settings_clear(settings_t *settings)
{
    for (const setting_t *setting = setting_table; setting->field.key; setting++)
        field_clear(&setting->field, settings);
    schema_clear(&file_schema, settings);
}

/* Many training scripts have variables of their own with such names. */
static train_status_t blame_variable(train_status_t status, const char *key)
{
    setting_name_t name = setting_variable(setting_find(key));
    if (status == TRAIN_OK || status == TRAIN_ERR_MEMORY)
        return status;
    return FAIL(
        status,
        "%.700s. This comes from the variable %s. If that is not meant for libtrain, hide it "
        "with: env -u %s COMMAND",
        train_last_error(), name.text, name.text);
}

static train_status_t read_variables(json_t *layer, bool for_launcher, buffer_t *notes)
{
    for (const setting_t *setting = setting_table; setting->field.key; setting++) {
        setting_name_t variable = setting_variable(setting);
        const char *text = getenv(variable.text);
        if (!text || !*text || setting->flag_only || (setting->launcher_only && !for_launcher))
            continue;
        if (setting->type != TYPE_ASSIGNMENTS || strchr(text, '='))
            TRY(blame_variable(setting_put_variable(layer, setting, text, variable.text),
                               setting->field.key));
        else if (for_launcher || !getenv(LAUNCH_VARIABLE)) /* or trainrun has said so */
            buffer_printf(notes, "ignoring the variable %s, as it is not KEY=VALUE\n",
                          variable.text);
    }
    return TRAIN_OK;
}

static train_status_t read_option(json_t *layer, const setting_t *setting, const void *field)
{
    char digits[NUMBER_ROOM];
    const char *text = digits;
    if (setting->type == TYPE_DURATION || setting->type == TYPE_INTERVAL)
        *number_format(digits, *(const double *)field) = '\0';
    else if (setting->type == TYPE_COUNT)
        *number_format_int(digits, *(const int32_t *)field) = '\0';
    else if (setting->type == TYPE_SWITCH)
        *number_format_int(digits, *(const int32_t *)field != 0) = '\0';
    else
        text = *(const char *const *)field;
    if (!text || !*text || (text == digits && text_equals(digits, "0")))
        return TRAIN_OK;
    return setting_put_text(layer, setting, text,
                            path_format("the option %s", setting->field.key).text);
}

static train_status_t read_options(json_t *layer, const train_options_t *given)
{
    train_options_t options;
    TRY(sized_copy(&options, sizeof options, given, "train_options_t"));
    for (const setting_t *setting = setting_table; setting->field.key; setting++)
        if (setting->option_offset)
            TRY(read_option(layer, setting, (const char *)&options + setting->option_offset));
    return TRAIN_OK;
}

static train_status_t check_depth(json_t *value, int deepest)
{
    if (json_depth(value) > deepest)
        return FAIL(TRAIN_ERR_LIMIT, "the parameters or the metadata are nested more than %d deep",
                    DEEPEST_NESTING);
    return TRAIN_OK;
}

static train_status_t add_params(json_t *settings, json_t *nested)
{
    TRY(check_depth(nested, DEEPEST_NESTING));
    json_auto_t *flat = json_incref(json_object_get(settings, "given_params"));
    TRY(param_tree_overlay(&flat, nested));
    return json_object_set(settings, "given_params", flat) == 0 ? TRAIN_OK : FAIL_MEMORY();
}

static train_status_t read_config_keys(json_t *layer, json_t *config, const char *path,
                                       buffer_t *ignored)
{
    json_t *monitors = json_object();
    if (json_object_set_new(layer, "monitors", monitors) != 0)
        return FAIL_MEMORY();
    FOR_EACH_MEMBER (config, key, value) {
        const setting_t *setting = setting_find(key);
        path_t origin = path_format("\"%s\"", key);
        train_status_t status = TRAIN_OK;
        const char *unevaluated = document_find_unevaluated(value);
        if (text_equals(key, "params") && json_is_object(value) && !document_unevaluated(value))
            status = add_params(layer, value);
        else if (unevaluated && (setting || deepspeed_is_monitor(key)))
            status =
                FAIL(TRAIN_ERR_SETTING, "%s has %s, which is not evaluated; write the value out",
                     origin.text, unevaluated);
        else if (deepspeed_is_monitor(key))
            status = deepspeed_read_monitor(monitors, key, value, origin.text, ignored);
        else if (setting && !setting->flag_only && !text_equals(key, "config"))
            status = setting_put_json(layer, setting, value, origin.text);
        else
            buffer_printf(ignored, ", %s", key);
        if (status != TRAIN_OK)
            return json_fail_at(status, path, NULL, key);
    }
    return TRAIN_OK;
}

static train_status_t read_config(json_t *layer, const char *path, buffer_t *notes)
{
    json_auto_t *config = NULL;
    if (document_load(path, &config, notes) != TRAIN_OK)
        return TRAIN_ERR_SETTING;
    buffer_auto_t ignored = {0};
    TRY(read_config_keys(layer, config, path, &ignored));
    if (ignored.size && !ignored.failed)
        buffer_printf(notes, "%s: ignoring these keys: %s\n", path, buffer_text(&ignored) + 2);
    return TRAIN_OK;
}

static train_status_t read_params(json_t *settings, buffer_t *notes)
{
    if (json_object_get(settings, "given_params"))
        return TRAIN_OK;
    FOR_EACH_ITEM (json_object_get(settings, "params"), index, path) {
        json_auto_t *params = NULL;
        if (document_load(json_string_value(path), &params, notes) != TRAIN_OK)
            return TRAIN_ERR_SETTING;
        TRY(add_params(settings, params));
    }
    return TRAIN_OK;
}

/* json_object_update_missing would not say that memory had run out. */
static bool add_missing(json_t *object, json_t *other)
{
    FOR_EACH_MEMBER (other, key, value)
        if (!json_object_get(object, key) && json_object_set(object, key, value) != 0)
            return false;
    return true;
}

/* Fills in what the settings lack. Parameters given one by one add up across layers. */
static train_status_t add_lower_layer(json_t *settings, json_t *layer)
{
    if (json_object_get(settings, "params"))
        json_object_del(layer, "given_params");
    json_t *assignments = json_object_get(settings, "set"), *more = json_object_get(layer, "set");
    if ((assignments && !add_missing(assignments, more)) || !add_missing(settings, layer))
        return FAIL_MEMORY();
    return TRAIN_OK;
}

train_status_t settings_check_size(const char *text, size_t most_bytes)
{
    if (text && strlen(text) > most_bytes)
        return FAIL(TRAIN_ERR_LIMIT, "the settings, parameters and metadata come to over %zu bytes",
                    most_bytes);
    return text ? TRAIN_OK : FAIL_MEMORY();
}

static train_status_t check_limits(json_t *settings)
{
    TRY(check_depth(settings, 1 + DEEPEST_NESTING));
    AUTO_FREE char *text = json_to_text(settings);
    return settings_check_size(text, MOST_SETTINGS_BYTES);
}

static train_status_t note_if_default(json_t *settings, const json_t *options, const char *key)
{
    bool is_default = json_object_get(options, key) && !json_object_get(settings, key);
    return is_default
                   && json_object_set_new(settings, path_format("%s_is_default", key).text,
                                          json_true())
               ? FAIL_MEMORY()
               : TRAIN_OK;
}

/* As a trial's params.json has them. The program must not take the mark for the secret. */
static train_status_t leave_out_hidden(json_t *settings, buffer_t *notes)
{
    json_t *given = json_object_get(settings, "given_params"),
           *set = json_object_get(settings, "set");
    strings_auto_t names = {0};
    FOR_EACH_MEMBER (given, name, value)
        if (secrets_were_hidden_in(value) && !strings_add(&names, "%s", name))
            return FAIL_MEMORY();
    for (size_t i = 0; i < names.count; i++) {
        json_object_del(given, names.all[i]);
        if (!json_object_get(set, names.all[i]))
            buffer_printf(notes,
                          "leaving out the parameter \"%s\", whose secret is hidden in its file. "
                          "Give it with --set\n",
                          names.all[i]);
    }
    return recorded_settings_check_given(settings);
}

static train_status_t stack_layers(json_t *settings, json_t *variables, json_t *file,
                                   json_t *options, buffer_t *notes)
{
    bool has_config_variable =
        json_object_get(variables, "config") && !json_object_get(settings, "config");
    bool has_params_variable =
        json_object_get(variables, "params") && !json_object_get(settings, "params");
    TRY(add_lower_layer(settings, variables));
    const char *config = json_get_text(settings, "config", json_get_text(options, "config", NULL));
    train_status_t status = config && !json_object_get(settings, "monitors")
                                ? read_config(file, config, notes)
                                : TRAIN_OK;
    TRY(has_config_variable ? blame_variable(status, "config") : status);
    TRY(add_lower_layer(settings, file));
    TRY(note_if_default(settings, options, "keep"));
    TRY(note_if_default(settings, options, "keep_by"));
    if ((json_object_get(options, "params") || json_object_get(options, "config")
         || json_object_get(options, "metadata"))
        && json_object_set_new(settings, "has_own_inputs", json_true()) != 0)
        return FAIL_MEMORY();
    TRY(add_lower_layer(settings, options));
    status = read_params(settings, notes);
    TRY(has_params_variable ? blame_variable(status, "params") : status);
    TRY(references_add_variables(settings, json_object_get(settings, "given_params")));
    TRY(leave_out_hidden(settings, notes));
    TRY(check_limits(settings));
    resolved_auto_t unused;
    return references_resolve(json_object_get(settings, "set"),
                              json_object_get(settings, "given_params"), &unused);
}

static train_status_t check_starting_point(const settings_t *settings)
{
    if (!!settings->resume_from + !!settings->from_checkpoint + !!settings->init_from > 1)
        return FAIL(TRAIN_ERR_SETTING,
                    "give only one of --resume-from, --from-checkpoint and --init-from");
    if (!settings->init_from
        && settings->init_only.count + settings->init_skip.count + settings->init_rename.count)
        return FAIL(TRAIN_ERR_SETTING,
                    "--init-only, --init-skip and --init-rename need --init-from");
    for (size_t i = 0; i < settings->init_rename.count; i++)
        if (!strchr(settings->init_rename.all[i], '='))
            return FAIL(TRAIN_ERR_SETTING, "--init-rename: expected OLD=NEW, not '%s'",
                        settings->init_rename.all[i]);
    if (settings->resume_from && settings->sweep)
        return FAIL(TRAIN_ERR_SETTING,
                    "--resume-from continues one trial; for a sweep, give --resume-same");
    return TRAIN_OK;
}

train_status_t settings_resolve(const json_t *given, const train_options_t *options,
                                bool for_launcher, settings_t *settings)
{
    json_auto_t *flags = given ? json_deep_copy(given) : json_object();
    json_auto_t *variables = json_object(), *file = json_object(), *defaults = json_object();
    TRY(flags && variables && file && defaults ? TRAIN_OK : FAIL_MEMORY());
    buffer_auto_t notes = {0};
    TRY(read_variables(variables, for_launcher, &notes));
    TRY(read_options(defaults, options));
    TRY(stack_layers(flags, variables, file, defaults, &notes));
    TRY(settings_from_json(settings, flags));
    TRY(notes.size ? string_assign(&settings->warning, buffer_text(&notes)) : TRAIN_OK);
    return check_starting_point(settings);
}

json_t *settings_init_rules(const settings_t *settings)
{
    json_auto_t *all = settings_to_json(settings);
    return all ? json_pack("{sO* sO* sO*}", "init_only", json_object_get(all, "init_only"),
                           "init_skip", json_object_get(all, "init_skip"), "init_rename",
                           json_object_get(all, "init_rename"))
               : NULL;
}

bool settings_have_init_rules(const settings_t *settings, const json_t *rules)
{
    json_auto_t *own = settings_init_rules(settings);
    return json_object_size(rules) ? json_equal(own, rules) : !json_object_size(own);
}

void settings_warn(settings_t *settings)
{
    for (const char *line = settings->warning; line && *line; line += *line == '\n') {
        say("%.*s", (int)strcspn(line, "\n"), line);
        line += strcspn(line, "\n");
    }
    string_assign(&settings->warning, NULL);
}

bool variable_forbids_handlers(void)
{
    const char *text = getenv(NO_HANDLERS_VARIABLE);
    bool is_on = false;
    return text && switch_parse(text, &is_on) && is_on;
}

path_t settings_storage(const settings_t *settings)
{
    return path_absolute(settings->storage ? settings->storage : DEFAULT_STORAGE);
}

path_t settings_local_storage(const settings_t *settings)
{
    return path_absolute(settings->local_storage ? settings->local_storage : DEFAULT_LOCAL_STORAGE);
}

bool settings_allow_restarts(const settings_t *settings)
{
    return settings->max_restarts || settings->spare_hosts || settings->min_ranks;
}

json_t *settings_given_params(const settings_t *settings)
{
    resolved_auto_t resolved;
    if (references_resolve(settings->set, settings->given_params, &resolved) == TRAIN_ERR_MEMORY)
        return NULL;
    json_t *params = resolved.given ? document_as_written(resolved.given) : json_object();
    FOR_EACH_MEMBER (resolved.set, name, text)
        json_object_set_new(params, name, param_likeliest_value(json_string_value(text)));
    return params;
}

double settings_grace_s(const settings_t *settings)
{
    return isnan(settings->grace) ? DEFAULT_GRACE_S : settings->grace;
}

double settings_grace_with_saves_s(const settings_t *settings, double saving_s)
{
    return isnan(settings->grace) ? DEFAULT_GRACE_S + fmin(saving_s, SAVE_BESIDES_GRACE_S)
                                  : settings->grace;
}

double settings_stop_after(const settings_t *settings, double left_s)
{
    return left_s - (settings->grace < left_s ? settings->grace : MIN(DEFAULT_GRACE_S, left_s / 2));
}
