#include "config/param_values.h"

#include "config/documents/document.h"
#include "config/values.h"

enum {
    DEEPEST_NESTING = 32
};

/* 1e6 is a fine way to write a count. */
static bool whole_number(double number, int64_t *value)
{
    if (!(fabs(number) <= 0x1p53) || number != floor(number))
        return false;
    *value = (int64_t)number;
    return true;
}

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

/* As params.json has them. */
static bool names_non_finite(const char *text)
{
    return text_equals(text, "Infinity") || text_equals(text, "-Infinity")
           || text_equals(text, "NaN");
}

/* As in 1_440_000. False, with any text in `plain`, unless each stands between two digits. */
static bool drop_underscores(const char *text, char *plain, size_t size)
{
    if (!strchr(text, '_') || strlen(text) >= size)
        return false;
    for (const char *at = text; *at; at++) {
        if (*at != '_')
            *plain++ = *at;
        else if (at == text || !is_digit(at[-1]) || !is_digit(at[1]))
            return false;
    }
    *plain = '\0';
    return true;
}

bool param_convert(const json_t *given, bool is_typed, param_type_t type, void *value)
{
    const char *text = json_string_value(given);
    char plain[2 * NUMBER_ROOM];
    if (text && (type == PARAM_INT || type == PARAM_DOUBLE)
        && drop_underscores(text, plain, sizeof plain))
        return convert_text(plain, type, value);
    if (text && (!is_typed || type == PARAM_STRING || names_non_finite(text)))
        return convert_text(text, type, value);
    if (type == PARAM_BOOL && json_is_boolean(given))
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

json_t *param_to_json(param_type_t type, const void *value)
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

json_t *param_likeliest_value(const char *text)
{
    json_t *value;
    if (json_read(text, strlen(text), 0, NULL, &value) == TRAIN_ERR_MEMORY)
        return NULL;
    if (value && !json_is_string(value) && !json_is_null(value)
        && json_depth(value) < DEEPEST_NESTING)
        return value;
    json_decref(value);
    double number;
    if (*text == '.' && text_to_number(text, &number) && isfinite(number))
        return json_real(number);
    return json_string(text);
}

param_type_t param_type_of(const json_t *model)
{
    return json_is_string(model)    ? PARAM_STRING
           : json_is_boolean(model) ? PARAM_BOOL
           : json_is_integer(model) ? PARAM_INT
                                    : PARAM_DOUBLE;
}

static void trim(const char **start, const char **end)
{
    while (*start < *end && (**start == ' ' || **start == '\t'))
        ++*start;
    while (*start < *end && ((*end)[-1] == ' ' || (*end)[-1] == '\t'))
        --*end;
}

/* Takes one pair off, of those that `pairs` lists. */
static void unwrap(const char **start, const char **end, const char *pairs)
{
    trim(start, end);
    for (; *pairs && *end - *start >= 2; pairs += 2) {
        if (**start == pairs[0] && (*end)[-1] == pairs[1]) {
            ++*start;
            --*end;
            return;
        }
    }
}

static json_t *split(const char *text)
{
    const char *at = text, *end = text + strlen(text);
    json_auto_t *items = json_array();
    unwrap(&at, &end, "[]()");
    for (trim(&at, &end); at < end; trim(&at, &end)) {
        const char *quote =
            *at == '"' || *at == '\'' ? memchr(at + 1, *at, (size_t)(end - at - 1)) : NULL;
        const char *from = quote ? quote : at, *comma = memchr(from, ',', (size_t)(end - from));
        const char *item_end = comma ? comma : end;
        unwrap(&at, &item_end, "\"\"''");
        if (json_array_append_new(items, json_stringn(at, (size_t)(item_end - at))) != 0)
            return NULL;
        at = comma ? comma + 1 : end;
    }
    return json_incref(items);
}

json_t *param_list_from_text(const char *text)
{
    json_auto_t *parsed = NULL;
    if (json_read(text, strlen(text), 0, NULL, &parsed) == TRAIN_ERR_MEMORY)
        return NULL;
    /* Bare numbers are split like words, so that they can be read as the text that they were. */
    int depth = json_depth(parsed);
    bool needs_json = depth > 1 || (depth == 1 && strpbrk(text, "\"{"));
    return needs_json && depth < DEEPEST_NESTING ? json_incref(parsed) : split(text);
}

train_status_t param_refuse(const char *name, param_type_t type, bool is_list, json_t *given)
{
    static const char *const expected[][2] = {{"a number", "a list of numbers"},
                                              {"a whole number", "a list of whole numbers"},
                                              {"true or false", ""},
                                              {"a string", "a list of strings"}};
    if (document_find_unevaluated(given))
        return FAIL(TRAIN_ERR_TYPE,
                    "the parameter \"%s\" has %s, which is not evaluated; write the value out, or "
                    "give it with --set",
                    name, document_find_unevaluated(given));
    AUTO_FREE char *text = json_to_text(given);
    error_format("the parameter \"%s\" must be %s, not %s", name, expected[type][is_list],
                 text ? text : "");
    return TRAIN_ERR_TYPE;
}
