/* Takes a few members out of a JSON document. What is not wanted is checked but never built, which
 * is many times as fast as jansson's parser. */
#pragma once

#include "base/base.h"

/* Bytes that must be readable from the end of a text on, since it is read a word at a time. */
enum {
    JSON_PICK_PADDING = sizeof(uint64_t)
};

/* A list of these ends with a NULL key. It applies to an object, or to each item of an array. */
typedef struct json_pick {
    const char *key;
    const struct json_pick *inside; /* NULL for the whole value */
    /* For an object of objects, which is then not built. Each of its keys goes to the buffer
     * `column`, and then the JSON of that object's member of this name, each ended by a zero. An
     * empty key is left out. */
    const char *column;
} json_pick_t;

/* `text` has a zero at `size`, with room for the padding from there, and `wanted` is NULL for all
 * of it. NULL if it is not valid, has extreme nesting or keys, or memory ran out: json_read is the
 * one to say which, or to read it. */
json_t *json_pick(const char *text, size_t size, const json_pick_t *wanted, buffer_t *column);

static inline const char *column_next_text(const char *text)
{
    return text + strlen(text) + 1;
}

/* Over a column that has one more zero at its end. It may be NULL. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FOR_EACH_CELL(column, key) \
    for (const char *key = (column); key && *key; key = column_next_text(column_next_text(key)))
/* NOLINTEND(bugprone-macro-parentheses) */
