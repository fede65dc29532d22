#include "config/params.h"

#include "config/param_tree.h"

_Static_assert(sizeof(param_value_t) == sizeof(double) && sizeof(double) == sizeof(char *),
               "an array of these is an array of any type that a list may have");

/* What was given for a name; `value` is NULL if nothing was. */
typedef struct given {
    json_t *value;
    bool is_typed;
} given_t;

static given_t look_up(const params_t *params, const char *name)
{
    const json_t *holder = NULL;
    json_t *value = json_object_get(params->resolved.set, name);
    if (!value)
        value = param_tree_find(params->set_lists, name, &holder);
    /* A list replaces the files' whole, but an object only adds to theirs. */
    return value || json_is_array(holder)
               ? (given_t){value, false}
               : (given_t){param_tree_find(params->resolved.given, name, NULL), true};
}

/* The first reading of a name is the one that is recorded. */
static bool note_reading(params_t *params, const char *name, const json_t *value)
{
    /* A default may be a secret, which this rank must know even if another has read it first. */
    json_auto_t *named = json_pack("{sO}", name, value);
    if (!named)
        return false;
    secrets_note_json(named);
    pthread_mutex_lock(&params->mutex);
    bool noted = json_object_get(params->read, name);
    if (!noted) {
        params->unreported = params->unreported ? params->unreported : json_object();
        atomic_store(&params->has_news, true);
        /* Copies, since the news goes to another thread. */
        noted = json_object_set_new(params->unreported, name, json_deep_copy(value)) == 0
                && json_object_set_new(params->read, name, json_true()) == 0;
    }
    pthread_mutex_unlock(&params->mutex);
    return noted;
}

train_status_t params_init(params_t *params, const settings_t *settings)
{
    pthread_mutex_init(&params->mutex, NULL);
    params->settings = settings;
    params->read = json_object();
    params->set_lists = json_object();
    TRY(references_resolve(settings->set, settings->given_params, &params->resolved));
    FOR_EACH_MEMBER (params->resolved.set, name, value) {
        const char *text = json_string_value(value);
        bool is_list = (text && *text && strchr("[({", *text))
                       || json_is_array(json_object_get(params->resolved.given, name));
        if (text && is_list
            && json_object_set_new(params->set_lists, name, param_list_from_text(text)))
            return FAIL_MEMORY();
    }
    return params->read && params->set_lists ? params_note_used(params, params->resolved.used)
                                             : FAIL_MEMORY();
}

train_status_t params_note_used(params_t *params, json_t *used)
{
    FOR_EACH_MEMBER (used, name, value)
        if (!note_reading(params, name, value))
            return FAIL_MEMORY();
    return TRAIN_OK;
}

static train_status_t check_arguments(const char *name, bool has_pointers)
{
    if (!name || !*name || !utf8_is_valid(name, strlen(name)))
        return FAIL(TRAIN_ERR_ARGUMENT, "a parameter's name must be UTF-8, and not empty");
    if (!has_pointers)
        return FAIL(TRAIN_ERR_ARGUMENT, "the pointer for the parameter \"%s\" is NULL", name);
    return TRAIN_OK;
}

train_status_t params_read(params_t *params, const char *name, param_type_t type, void *value)
{
    TRY(check_arguments(name, value));
    given_t given = look_up(params, name);
    bool fits = !given.value || param_convert(given.value, given.is_typed, type, value);
    json_auto_t *in_force = param_to_json(type, value);
    bool noted = note_reading(params, name, in_force);
    if (!fits)
        return param_refuse(name, type, false, given.value);
    return noted ? TRAIN_OK : FAIL_MEMORY();
}

/* As JSON of that type. NULL if it does not fit, or memory ran out. */
static json_t *converted(given_t given, param_type_t type)
{
    param_value_t value;
    return !json_is_null(given.value) && param_convert(given.value, given.is_typed, type, &value)
               ? param_to_json(type, &value)
               : NULL;
}

static json_t *converted_list(given_t given, param_type_t type)
{
    const char *text = given.is_typed ? NULL : json_string_value(given.value);
    json_auto_t *source = text ? param_list_from_text(text) : json_deep_copy(given.value);
    json_auto_t *items = json_is_array(source) ? json_array() : NULL;
    FOR_EACH_ITEM (source, index, item)
        if (json_array_append_new(items, converted((given_t){item, given.is_typed}, type)) != 0)
            return NULL;
    return json_incref(items);
}

/* Takes the members of `layer` that are named as single items, such as widths.0. */
static train_status_t change_items(json_t *items, const char *name, param_type_t type,
                                   json_t *layer, bool is_typed)
{
    FOR_EACH_MEMBER (layer, key, value) {
        int64_t index;
        if (!param_is_below(key, name) || !is_digit(key[strlen(name) + 1]))
            continue;
        if (!text_to_int(key + strlen(name) + 1, &index)
            || (uint64_t)index >= json_array_size(items))
            return FAIL(TRAIN_ERR_TYPE,
                        "\"%s\" was given, but the parameter \"%s\" is a list of %zu plain values",
                        key, name, json_array_size(items));
        if (json_array_set_new(items, (size_t)index, converted((given_t){value, is_typed}, type)))
            return param_refuse(key, type, false, value);
    }
    return TRAIN_OK;
}

static train_status_t find_list(const params_t *params, const char *name, param_type_t type,
                                const json_t *by_default, json_t **items)
{
    given_t given = look_up(params, name);
    bool is_given = given.value && !json_is_null(given.value);
    if (!(*items = is_given ? converted_list(given, type) : json_deep_copy(by_default)))
        return is_given ? param_refuse(name, type, true, given.value) : FAIL_MEMORY();
    if (given.is_typed)
        TRY(change_items(*items, name, type, params->resolved.given, true));
    return change_items(*items, name, type, params->resolved.set, false);
}

/* With the mutex held. A program may read a list in every step, so each is kept once. */
static const struct kept_list *keep_list(params_t *params, param_type_t type, const json_t *items)
{
    for (size_t i = 0; i < params->lists.count; i++)
        if (params->lists.all[i].type == type && json_equal(params->lists.all[i].items, items))
            return &params->lists.all[i];
    json_auto_t *own = json_deep_copy(items);
    AUTO_FREE param_value_t *values = memory_zeroed(json_array_size(items) + 1, sizeof *values);
    if (!own || !values
        || !ARRAY_RESERVE(params->lists.all, params->lists.capacity, params->lists.count + 1))
        return NULL;
    FOR_EACH_ITEM (own, index, item)
        param_convert(item, true, type, &values[index]);
    struct kept_list *kept = &params->lists.all[params->lists.count++];
    *kept = (struct kept_list){type, json_incref(own), NULL};
    SWAP(kept->values, values);
    return kept;
}

train_status_t params_read_list(params_t *params, const char *name, param_type_t type,
                                const void **values, size_t *count)
{
    TRY(check_arguments(name, values && count && (*values || !*count)));
    json_auto_t *by_default = json_array(), *items = NULL;
    for (size_t i = 0; i < *count; i++)
        if (json_array_append_new(
                by_default, param_to_json(type, (const char *)*values + i * sizeof(param_value_t))))
            return FAIL_MEMORY();
    saved_error_t found = error_save(find_list(params, name, type, by_default, &items));
    bool noted = note_reading(params, name, found.status == TRAIN_OK ? items : by_default);
    TRY(error_restore(&found));
    if (!noted)
        return FAIL_MEMORY();
    if (json_equal(items, by_default))
        return TRAIN_OK;
    pthread_mutex_lock(&params->mutex);
    const struct kept_list *kept = keep_list(params, type, items);
    if (kept) {
        *values = kept->values;
        *count = json_array_size(items);
    }
    pthread_mutex_unlock(&params->mutex);
    return kept ? TRAIN_OK : FAIL_MEMORY();
}

json_t *params_given_like(const settings_t *settings, const json_t *like)
{
    json_auto_t *given = settings_given_params(settings);
    FOR_EACH_MEMBER (settings->set, name, text) {
        const json_t *model = json_object_get(like, name);
        json_auto_t *typed =
            json_is_array(model)
                ? converted_list((given_t){text, false}, param_type_of(json_array_get(model, 0)))
                : NULL;
        param_value_t value;
        if (model && !json_is_array(model)
            && param_convert(text, false, param_type_of(model), &value)
            && !(typed = param_to_json(param_type_of(model), &value)))
            return NULL;
        if (typed && json_object_set(given, name, typed) != 0)
            return NULL;
    }
    return json_incref(given);
}

json_t *params_take_news(params_t *params)
{
    if (!atomic_exchange(&params->has_news, false))
        return NULL;
    pthread_mutex_lock(&params->mutex);
    json_t *news = params->unreported;
    params->unreported = NULL;
    pthread_mutex_unlock(&params->mutex);
    return news;
}

void params_note_read(params_t *params, const char *name)
{
    pthread_mutex_lock(&params->mutex);
    json_object_set_new(params->read, name, json_true());
    pthread_mutex_unlock(&params->mutex);
}

void params_warn_of_unread(params_t *params, bool at_end)
{
    json_auto_t *given = settings_given_params(params->settings);
    buffer_auto_t list = {0};
    pthread_mutex_lock(&params->mutex);
    json_auto_t *unread = param_tree_unread(given, params->read);
    pthread_mutex_unlock(&params->mutex);
    FOR_EACH_MEMBER (unread, name, hint) {
        const char *nearest = json_string_value(hint);
        buffer_printf(&list, "%s\"%s\"", list.size ? ", " : "", name);
        if (nearest && text_distance(name, nearest) <= MAX(1, strlen(name) / 3))
            buffer_printf(&list, " (did you mean \"%s\"?)", nearest);
        else if (nearest && json_object_size(unread) == 1)
            buffer_printf(&list, " (the nearest that was read is \"%s\")", nearest);
    }
    if (list.size)
        say(at_end ? "parameters that were given but never read: %s"
                   : "training is under way, and these parameters have yet to be read: %s",
            buffer_text(&list));
}
