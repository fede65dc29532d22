#include "config/recorded.h"

#include "config/param_tree.h"
#include "config/values.h"

static bool is_recorded(const char *key)
{
    const setting_t *setting = setting_find(key);
    return setting && !setting->is_unrecorded;
}

static bool is_of_params(const char *key)
{
    return text_equals(key, "set") || text_equals(key, "given_params");
}

static bool put_member(json_t *layer, const char *key, const char *name, json_t *value)
{
    if (!json_object_get(layer, key))
        json_object_set_new(layer, key, json_object());
    return json_object_set_new(json_object_get(layer, key), name, value) == 0;
}

static bool add_params(json_t *layer, const char *key, json_t *params)
{
    FOR_EACH_MEMBER (params, name, value)
        if (!put_member(layer, key, name, json_deep_copy(value)))
            return false;
    return true;
}

/* A --set stands above a file that is merely read again, but not above a new value in one. */
static void drop_outdated_sets(json_t *layer, const settings_t *settings)
{
    FOR_EACH_MEMBER (settings->given_params, name, value)
        if (!json_same_value(value, json_object_get(json_object_get(layer, "given_params"), name)))
            json_object_del(json_object_get(layer, "set"), name);
}

static bool add_export_names(json_t *layer, const strings_t *exports)
{
    bool is_whole = !exports->count || !json_object_set_new(layer, "export", json_array());
    for (size_t i = 0; is_whole && i < exports->count; i++)
        is_whole =
            !json_array_append_new(json_object_get(layer, "export"),
                                   json_stringn(exports->all[i], strcspn(exports->all[i], "=")));
    return is_whole;
}

/* One that was given earlier stands above the program's default, as a parameter does. */
static bool inherit(json_t *layer, const json_t *earlier, const char *key, bool is_default)
{
    path_t mark = path_format("%s_is_default", key);
    json_t *given = json_get_bool(earlier, mark.text) ? NULL : json_object_get(earlier, key);
    if (given && (is_default || !json_object_get(layer, key)))
        return json_object_set(layer, key, given) == 0;
    return !is_default || json_object_set_new(layer, mark.text, json_true()) == 0;
}

json_t *recorded_settings_make(const settings_t *settings, const json_t *earlier)
{
    json_auto_t *all = settings_to_json(settings), *layer = json_object();
    bool is_whole = all && layer;
    FOR_EACH_MEMBER (all, key, value)
        if (is_recorded(key) && !is_of_params(key))
            is_whole = is_whole && !json_object_set_new(layer, key, json_deep_copy(value));
    is_whole = is_whole && add_export_names(layer, &settings->export)
               && inherit(layer, earlier, "keep", settings->keep_is_default)
               && inherit(layer, earlier, "keep_by", settings->keep_by_is_default)
               && inherit(layer, earlier, "keep_last", false)
               && inherit(layer, earlier, "keep_every", false)
               && add_params(layer, "set", json_object_get(earlier, "set"))
               && add_params(layer, "given_params", json_object_get(earlier, "given_params"));
    drop_outdated_sets(layer, settings);
    is_whole = is_whole && add_params(layer, "set", settings->set)
               && add_params(layer, "given_params", settings->given_params);
    return is_whole ? json_incref(layer) : NULL;
}

/* As text, since their types were only guessed: text is read as whatever type is asked for. */
json_t *recorded_settings_infer(json_t *given_params, const json_t *in_force, int ranks)
{
    json_auto_t *layer = json_pack("{si}", "ranks", MAX(ranks, 1));
    FOR_EACH_MEMBER (given_params, name, given) {
        json_t *value = json_object_get(in_force, name) ? json_object_get(in_force, name) : given;
        AUTO_FREE char *text =
            json_is_string(value) ? string_copy(json_string_value(value)) : json_to_text(value);
        if (!json_is_null(value) && !put_member(layer, "set", name, json_string(text)))
            return NULL;
    }
    return json_incref(layer);
}

static bool gives_anew(const settings_t *settings, const char *name)
{
    FOR_EACH_MEMBER (settings->set, given, unused)
        if (text_equals(name, given) || param_is_below(name, given))
            return true;
    return param_tree_find(settings->given_params, name, NULL);
}

json_t *recorded_settings_hand_down(const json_t *recorded, const settings_t *settings,
                                    strings_t *withheld)
{
    json_auto_t *layer = json_object();
    FOR_EACH_MEMBER ((json_t *)recorded, key, params)
        FOR_EACH_MEMBER (is_of_params(key) ? params : NULL, name, value)
            if (!gives_anew(settings, name)
                && !(secrets_were_hidden_in(value)
                         ? strings_add(withheld, "%s", name)
                         : put_member(layer, key, name, json_deep_copy(value))))
                return NULL;
    strings_sort_unique(withheld);
    return json_incref(layer);
}

train_status_t recorded_settings_check_given(const json_t *recorded)
{
    const json_t *set = json_object_get(recorded, "set");
    FOR_EACH_MEMBER ((json_t *)recorded, key, params)
        FOR_EACH_MEMBER (is_of_params(key) ? params : NULL, name, value)
            if (secrets_were_hidden_in(json_object_get(set, name) ? json_object_get(set, name)
                                                                  : value))
                return FAIL(TRAIN_ERR_SETTING,
                            "the parameter \"%s\" had a secret, which was not recorded. Give it "
                            "again, with --set or --params",
                            name);
    return TRAIN_OK;
}

bool recorded_settings_give(const json_t *recorded, const char *name)
{
    return json_object_get(json_object_get(recorded, "set"), name)
           || json_object_get(json_object_get(recorded, "given_params"), name);
}

train_status_t settings_take_recorded_params(settings_t *settings, const json_t *recorded)
{
    const json_t *set = json_object_get(recorded, "set"),
                 *typed = json_object_get(recorded, "given_params");
    /* A trial.json may have been edited. */
    FOR_EACH_MEMBER ((json_t *)set, name, text)
        if (!json_is_string(text))
            return FAIL(TRAIN_ERR_FORMAT, "the recorded parameter \"%s\" is not text", name);
    TRY(set ? json_assign(&settings->set, json_deep_copy(set)) : TRAIN_OK);
    return typed ? json_assign(&settings->given_params, json_deep_copy(typed)) : TRAIN_OK;
}

train_status_t settings_take_recorded_keep(settings_t *settings, const json_t *recorded)
{
    AUTO(settings_clear) settings_t kept = {0};
    TRY(settings_from_json(&kept, recorded));
    settings->keep = MAX(kept.keep, 0);
    settings->keep_last = MAX(kept.keep_last, 0);
    settings->keep_every = kept.keep_every;
    return string_assign(&settings->keep_by, kept.keep_by);
}

train_status_t settings_add_recorded(settings_t *settings, json_t *recorded)
{
    json_auto_t *layer = settings_to_json(settings);
    bool has_hosts = settings->host || settings->hostfile;
    FOR_EACH_MEMBER (recorded, key, value) {
        if (!is_recorded(key) || is_of_params(key) || json_object_get(layer, key)
            || (has_hosts && text_starts_with(key, "host")))
            continue;
        if (secrets_were_hidden_in(value))
            return FAIL(TRAIN_ERR_SETTING, "%s had a secret, which was not recorded. Give it again",
                        setting_flag(setting_find(key)).text);
        TRY(setting_put_json(layer, setting_find(key), value,
                             path_format("the recorded %s", key).text));
    }
    settings_clear(settings);
    return layer ? settings_from_json(settings, layer) : FAIL_MEMORY();
}
