#include "base/schema.h"

#include "base/json.h"
#include "base/text.h"

#include <math.h>

typedef LIST_OF(char) list_t;

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define AT(type) (*(type *)(void *)((char *)value + field->offset))

static unsigned choice_of(const field_t *field, const json_t *member)
{
    for (unsigned choice = 1; field->choices[choice]; choice++)
        if (text_equals(field->choices[choice], json_string_value(member)))
            return choice;
    return 0;
}

static bool is_understood(const field_t *field, const json_t *member)
{
    switch (field->type) {
    case FIELD_BOOL:
        return json_is_boolean(member);
    case FIELD_INT:
    case FIELD_INT64:
        return json_is_integer(member);
    case FIELD_REAL:
        return json_is_number(member);
    case FIELD_TEXT:
        return json_is_string(member);
    case FIELD_JSON:
        return member && !json_is_null(member);
    case FIELD_CHOICE:
        return choice_of(field, member);
    default:
        return field->type == FIELD_OBJECT ? json_is_object(member) : json_is_array(member);
    }
}

static bool read_items(const field_t *field, void *value, const json_t *array)
{
    strings_t *texts = &AT(strings_t);
    list_t *list = &AT(list_t);
    size_t count = json_array_size(array), index;
    const json_t *item;
    if (!array_grow(&list->all, &list->capacity, count + 1,
                    field->schema ? field->schema->size : sizeof(char *)))
        return false;
    json_array_foreach (array, index, item)
        if (field->schema
                ? schema_read(field->schema, list->all + list->count++ * field->schema->size, item)
                      != TRAIN_OK
                : json_is_string(item) && !strings_add(texts, "%s", json_string_value(item)))
            return false;
    return true;
}

bool field_read(const field_t *field, void *value, const json_t *object)
{
    json_t *member = json_object_get(object, field->key);
    bool is_given = is_understood(field, member);
    if (field->type == FIELD_BOOL)
        AT(bool) = json_is_true(member);
    else if (field->type == FIELD_INT)
        AT(int) = (int)(is_given ? json_integer_value(member) : (json_int_t)field->unset);
    else if (field->type == FIELD_INT64)
        AT(int64_t) = is_given ? json_integer_value(member) : (json_int_t)field->unset;
    else if (field->type == FIELD_REAL)
        AT(double) = is_given ? json_number_value(member) : field->unset;
    else if (field->type == FIELD_CHOICE)
        AT(unsigned) = choice_of(field, member);
    else if (is_given && field->type == FIELD_JSON)
        AT(json_t *) = json_incref(member);
    else if (is_given && field->type == FIELD_TEXT)
        return (AT(char *) = string_copy(json_string_value(member)));
    else if (is_given && field->type == FIELD_OBJECT)
        return (AT(void *) = schema_create(field->schema, member));
    else if (is_given)
        return read_items(field, value, member);
    return true;
}

static bool is_set(const field_t *field, const void *value)
{
    switch (field->type) {
    case FIELD_BOOL:
        return AT(bool);
    case FIELD_INT:
        return AT(int) != field->unset;
    case FIELD_INT64:
        return AT(int64_t) != (int64_t)field->unset;
    case FIELD_REAL:
        return isfinite(AT(double)) && AT(double) != field->unset;
    case FIELD_CHOICE:
        return AT(unsigned);
    default:
        return AT(void *);
    }
}

static json_t *items_to_json(const field_t *field, const void *value)
{
    const list_t *list = &AT(list_t);
    json_t *array = json_array();
    for (size_t i = 0; i < list->count; i++) {
        json_t *item = field->schema
                           ? schema_to_json(field->schema, list->all + i * field->schema->size)
                           : json_text(AT(strings_t).all[i]);
        if (json_array_append_new(array, item) != 0) {
            json_decref(array);
            return NULL;
        }
    }
    return array;
}

static json_t *field_to_json(const field_t *field, const void *value)
{
    switch (field->type) {
    case FIELD_BOOL:
        return json_boolean(AT(bool));
    case FIELD_INT:
        return json_integer(AT(int));
    case FIELD_INT64:
        return json_integer(AT(int64_t));
    case FIELD_REAL:
        return json_real(AT(double));
    case FIELD_TEXT:
        return json_text(AT(char *));
    case FIELD_JSON:
        return json_incref(AT(json_t *));
    case FIELD_CHOICE:
        return json_string(field->choices[AT(unsigned)]);
    case FIELD_OBJECT:
        return schema_to_json(field->schema, AT(void *));
    default:
        return items_to_json(field, value);
    }
}

bool field_write(const field_t *field, const void *value, json_t *object)
{
    const json_t *old = json_object_get(object, field->key);
    bool has_empty_form =
        field->type == FIELD_LIST
        || (field->type <= FIELD_REAL && isfinite(field->unset) && field->unset >= 0);
    if (!is_set(field, value) && (old ? !is_understood(field, old) : !field->always))
        return true;
    if (is_set(field, value) || has_empty_form)
        return json_object_set_new(object, field->key, field_to_json(field, value)) == 0;
    return (field->always ? json_object_set_new(object, field->key, json_null())
                          : json_object_del(object, field->key))
           == 0;
}

void field_clear(const field_t *field, void *value)
{
    for (size_t i = 0; field->type == FIELD_LIST && i < AT(list_t).count; i++)
        schema_clear(field->schema, AT(list_t).all + i * field->schema->size);
    if (field->type == FIELD_TEXT || field->type == FIELD_LIST)
        free(AT(void *));
    else if (field->type == FIELD_TEXTS)
        strings_free(&AT(strings_t));
    else if (field->type == FIELD_JSON)
        json_decref(AT(json_t *));
    else if (field->type == FIELD_OBJECT)
        schema_destroy(field->schema, AT(void *));
}

train_status_t schema_read(const schema_t *schema, void *value, const json_t *object)
{
    *(json_t **)value = json_is_object(object) ? json_incref((json_t *)object) : NULL;
    for (const field_t *field = schema->fields; field->key; field++)
        if (!field_read(field, value, object))
            return FAIL_MEMORY();
    return TRAIN_OK;
}

void *schema_create(const schema_t *schema, const json_t *object)
{
    void *value = memory_zeroed(1, schema->size);
    if (value && schema_read(schema, value, object) == TRAIN_OK)
        return value;
    schema_destroy(schema, value);
    return NULL;
}

void schema_clear(const schema_t *schema, void *value)
{
    json_decref(*(json_t **)value);
    for (const field_t *field = schema->fields; field->key; field++)
        field_clear(field, value);
    memset(value, 0, schema->size);
}

void schema_destroy(const schema_t *schema, void *value)
{
    if (value)
        schema_clear(schema, value);
    free(value);
}

json_t *schema_to_json(const schema_t *schema, const void *value)
{
    json_t *source = value ? *(json_t *const *)value : NULL, *object = value ? json_object() : NULL;
    /* json_copy would not say that memory had run out. */
    bool is_whole = object && (!source || json_object_update(object, source) == 0);
    for (const field_t *field = schema->fields; is_whole && field->key; field++)
        is_whole = field_write(field, value, object);
    if (!is_whole)
        json_decref(object);
    return is_whole ? object : NULL;
}

void *schema_copy(const schema_t *schema, const void *value)
{
    json_auto_t *object = schema_to_json(schema, value);
    void *copy = object ? schema_create(schema, object) : NULL;
    return copy;
}
