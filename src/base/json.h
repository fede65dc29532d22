/* Reading and writing whole JSON documents, on top of jansson's values. */
#pragma once

#include "base/buffer.h"

#include <jansson.h>

/* Like jansson's two loops, but they declare their variables. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FOR_EACH_ITEM(array, index, item) \
    for (size_t index = 0, once_##index = 1; once_##index; once_##index = 0) \
        for (json_t * item; (item = json_array_get(array, index)); index++)
#define FOR_EACH_MEMBER(object, key, value) \
    for (const char *key, *once_##key = ""; once_##key; once_##key = NULL) \
        for (json_t * value, *once_##value = json_null(); once_##value; once_##value = NULL) \
            json_object_foreach (object, key, value)
/* NOLINTEND(bugprone-macro-parentheses) */

/* As a quoted JSON string. A byte that is not UTF-8 becomes U+FFFD. */
void buffer_append_json_string(buffer_t *out, const char *text, size_t size);

/* A number that is not finite becomes a string, and json_as_number reads either; else NaN. */
void buffer_append_json_number(buffer_t *out, double value);
json_t *json_of_number(double value);
double json_as_number(const json_t *value);

/* Unlike jansson's own writer, this gives reals their shortest form. */
void buffer_append_json(buffer_t *out, const json_t *value, bool indented);

/* On one line. NULL if memory ran out. */
char *json_to_text(const json_t *value);

/* json_loadb, for any value, that tells TRAIN_ERR_FORMAT from TRAIN_ERR_MEMORY. It sets no error
 * text for the first; `error` may be NULL. */
train_status_t json_read(const char *text, size_t size, size_t flags, json_error_t *error,
                         json_t **out);

/* `origin` names the text in an error, which also gives the line and column. */
train_status_t json_parse_object(const char *text, size_t size, const char *origin, json_t **out);

/* Both accept a byte-order mark and UTF-16. The first is for a user's file, and refuses one of over
 * 64 MiB. The second is for what we have stored, which may have any size. */
train_status_t json_load_input(const char *path, json_t **out);
train_status_t json_load_object(const char *path, json_t **out);
train_status_t json_store(const char *path, const json_t *value, bool durable);

/* Frees *member, and puts `value`, which it takes, in its place. NULL is for want of memory. */
train_status_t json_assign(json_t **member, json_t *value);

/* Like json_string, for any bytes. NULL text gives JSON's null. */
json_t *json_text(const char *text);

/* A member of `object`, or the fallback if it is absent or of another type. */
const char *json_get_text(const json_t *object, const char *key, const char *fallback);
int64_t json_get_int(const json_t *object, const char *key, int64_t fallback);
double json_get_number(const json_t *object, const char *key, double fallback);

/* 0 for a value that is neither an array nor an object. */
int json_depth(json_t *value);

/* Like json_equal, but 1 is 1.0. */
bool json_same_value(const json_t *a, const json_t *b);

/* For a table's cell: a string without its quotes, a short number, or "-" for NULL. */
typedef struct brief_json {
    char text[160];
} brief_json_t;

brief_json_t json_brief(const json_t *value);

/* Adds the place of a member to this thread's error text, as "PATH: line 3, column 5: ...".
 * `section`, if not NULL, is the key of the object that it is in. */
train_status_t json_fail_at(train_status_t status, const char *path, const char *section,
                            const char *key);

static inline bool json_get_bool(const json_t *object, const char *key)
{
    const json_t *member = json_object_get(object, key);
    return json_is_true(member);
}
