#include "config/params.h"

#include "config/values.h"

train_status_t params_init(params_t *params, const settings_t *settings)
{
    pthread_mutex_init(&params->mutex, NULL);
    params->settings = settings;
    params->read = json_object();
    return params->read ? TRAIN_OK : FAIL_MEMORY();
}

/* 1e6 is a fine way to write a count. */
static bool whole_number(double number, int64_t *value)
{
    if (!(fabs(number) <= 0x1p53) || number != floor(number))
        return false;
    *value = (int64_t)number;
    return true;
}

/* Text from the command line has whatever type it can be read as. */
static bool convert_text(const char *text, param_type_t type, void *value)
{
    double number;
    int64_t integer;
    if (type == PARAM_STRING)
        *(const char **)value = text;
    else if (type == PARAM_BOOL)
        return switch_parse(text, value);
    else if (type == PARAM_INT && text_to_int(text, &integer))
        *(int64_t *)value = integer;
    else if (!text_to_number(text, &number))
        return false;
    else if (type == PARAM_INT)
        return whole_number(number, value);
    else
        *(double *)value = number;
    return true;
}

static bool convert_json(const json_t *given, param_type_t type, void *value)
{
    if (type == PARAM_STRING && json_is_string(given))
        *(const char **)value = json_string_value(given);
    else if (type == PARAM_BOOL && json_is_boolean(given))
        *(bool *)value = json_is_true(given);
    else if (type == PARAM_INT && json_is_integer(given))
        *(int64_t *)value = json_integer_value(given);
    else if (type == PARAM_INT && json_is_real(given))
        return whole_number(json_real_value(given), value);
    else if (type == PARAM_DOUBLE && json_is_number(given))
        *(double *)value = json_number_value(given);
    else
        return json_is_null(given);
    return true;
}

static json_t *to_json(param_type_t type, const void *value)
{
    if (type == PARAM_STRING)
        return json_text(*(const char *const *)value);
    if (type == PARAM_BOOL)
        return json_boolean(*(const bool *)value);
    if (type == PARAM_INT)
        return json_integer(*(const int64_t *)value);
    double number = *(const double *)value;
    char text[NUMBER_ROOM];
    *number_format(text, number) = '\0';
    return isfinite(number) ? json_real(number) : json_string(text);
}

/* The first reading of a name is the one that is recorded. */
static bool note_reading(params_t *params, const char *name, const json_t *value)
{
    if (json_object_get(params->read, name))
        return true;
    if (!params->unreported)
        params->unreported = json_object();
    atomic_store(&params->has_news, true);
    /* Copies, since the news goes to another thread. */
    return json_object_set_new(params->unreported, name, json_deep_copy(value)) == 0
           && json_object_set_new(params->read, name, json_true()) == 0;
}

static train_status_t wrong_type(const char *name, param_type_t type, const json_t *given)
{
    static const char *const expected[] = {"a number", "a whole number", "true or false",
                                           "a string"};
    AUTO_FREE char *text = json_to_text(given);
    error_format("the parameter \"%s\" must be %s, not %s", name, expected[type], text ? text : "");
    return TRAIN_ERR_TYPE;
}

train_status_t params_read(params_t *params, const char *name, param_type_t type, void *value)
{
    if (!name || !*name || !utf8_is_valid(name, strlen(name)))
        return FAIL(TRAIN_ERR_ARGUMENT, "a parameter's name must be UTF-8, and not empty");
    if (!value)
        return FAIL(TRAIN_ERR_ARGUMENT, "the pointer for the parameter \"%s\" is NULL", name);

    const json_t *text = json_object_get(params->settings->set, name);
    const json_t *typed = json_object_get(params->settings->given_params, name);
    bool fits = text ? convert_text(json_string_value(text), type, value)
                     : !typed || convert_json(typed, type, value);

    json_auto_t *in_force = to_json(type, value);
    pthread_mutex_lock(&params->mutex);
    bool noted = note_reading(params, name, in_force);
    pthread_mutex_unlock(&params->mutex);
    if (!fits)
        return wrong_type(name, type, text ? text : typed);
    return noted ? TRAIN_OK : FAIL_MEMORY();
}

json_t *params_given_like(const settings_t *settings, const json_t *like)
{
    json_auto_t *given = settings_given_params(settings);
    FOR_EACH_MEMBER (settings->set, name, text) {
        const json_t *model = json_object_get(like, name);
        param_type_t type = json_is_string(model)    ? PARAM_STRING
                            : json_is_boolean(model) ? PARAM_BOOL
                            : json_is_integer(model) ? PARAM_INT
                                                     : PARAM_DOUBLE;
        union {
            double number;
            int64_t integer;
            bool flag;
            const char *text;
        } value;
        if (model && convert_text(json_string_value(text), type, &value)
            && json_object_set_new(given, name, to_json(type, &value)))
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

static const char *nearest_read(const params_t *params, const char *name)
{
    const char *nearest = NULL;
    size_t least = 1 + MAX(1, strlen(name) / 3);
    FOR_EACH_MEMBER (params->read, candidate, unused) {
        size_t distance = text_distance(name, candidate);
        if (distance < least) {
            least = distance;
            nearest = candidate;
        }
    }
    return nearest;
}

void params_warn_of_unread(params_t *params)
{
    json_auto_t *given = settings_given_params(params->settings);
    buffer_auto_t unread = {0};
    pthread_mutex_lock(&params->mutex);
    FOR_EACH_MEMBER (given, name, unused) {
        if (json_object_get(params->read, name))
            continue;
        const char *nearest = nearest_read(params, name);
        buffer_printf(&unread, "%s\"%s\"", unread.size ? ", " : "", name);
        if (nearest)
            buffer_printf(&unread, " (did you mean \"%s\"?)", nearest);
    }
    pthread_mutex_unlock(&params->mutex);
    if (unread.size)
        say("parameters that were given but never read: %s", buffer_text(&unread));
}
