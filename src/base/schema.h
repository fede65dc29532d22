/* Structs as JSON objects, by a table of their fields.
 *
 * Such a struct starts with `json_t *source`, the object that it was read from, and owns its
 * members. Writing changes only the members whose fields have changed, so keys and values that a
 * later version wrote survive. A member that is absent, or of another type, leaves its field unset.
 */
#pragma once

#include "base/strings.h"
#include <string.h>

#include <jansson.h>

typedef enum field_type {
    FIELD_BOOL,
    FIELD_INT,
    FIELD_INT64,
    FIELD_REAL,
    FIELD_TEXT,
    FIELD_TEXTS,
    FIELD_JSON,
    FIELD_CHOICE, /* an enum, whose 0 is for unset */
    FIELD_OBJECT, /* a pointer to a struct */
    FIELD_LIST,   /* a LIST_OF structs */
} field_type_t;

#define LIST_OF(type) \
    struct { \
        type *all; \
        size_t count, capacity; \
    }

typedef struct field {
    const char *key;
    size_t offset;
    field_type_t type;
    bool always;                 /* written even when unset: as 0, false or [], or else as null */
    double unset;                /* what a number holds when it is not given */
    const char *const *choices;  /* by value, from 1. It ends with NULL */
    const struct schema *schema; /* of an object, or of a list's items */
} field_t;

typedef struct schema {
    size_t size;
    const field_t *fields; /* it ends with a NULL key */
} schema_t;

/* The start of a field_t. The compiler picks the type, except for an object or a list. */
/* clang-format off */
#define FIELD_AS(name, owner, member) \
    .key = (name), .offset = offsetof(owner, member), \
    .type = _Generic(((owner *)0)->member, bool: FIELD_BOOL, int: FIELD_INT, int64_t: FIELD_INT64, \
                     double: FIELD_REAL, char *: FIELD_TEXT, strings_t: FIELD_TEXTS, \
                     json_t *: FIELD_JSON, unsigned: FIELD_CHOICE)
#define FIELD(owner, member) FIELD_AS(#member, owner, member)
#define NESTED(kind, owner, member, of) \
    .key = #member, .offset = offsetof(owner, member), .type = (kind), .schema = &(of)
/* clang-format on */

/* Sets a zeroed struct from `object`, which may be NULL. Clear it whether or not this fails. */
train_status_t schema_read(const schema_t *schema, void *value, const json_t *object);
/* The same into a new one, and freeing that. NULL if memory ran out. */
void *schema_create(const schema_t *schema, const json_t *object);
void schema_destroy(const schema_t *schema, void *value);
void schema_clear(const schema_t *schema, void *value);

/* Both give NULL for a NULL value, or if memory ran out. */
json_t *schema_to_json(const schema_t *schema, const void *value);
void *schema_copy(const schema_t *schema, const void *value);

/* One field at a time, for a table of another shape. */
bool field_read(const field_t *field, void *value, const json_t *object);
bool field_write(const field_t *field, const void *value, json_t *object);
void field_clear(const field_t *field, void *value);

/* Public structs that start with their size, and so may come from another version's header. */

/* Copies as much as `given` (which may be NULL) has, and zeroes the rest. A field that this
 * version does not know must be zero. */
static inline train_status_t sized_copy(void *known, size_t size, const void *given,
                                        const char *type)
{
    enum {
        LARGEST_PLAUSIBLE_BYTES = 4096
    };
    size_t given_size = given ? *(const size_t *)given : sizeof size;
    if (given_size < sizeof size || given_size % sizeof size
        || given_size > LARGEST_PLAUSIBLE_BYTES)
        return FAIL(TRAIN_ERR_ARGUMENT, "the field `size` of a %s must be set to its sizeof", type);
    for (size_t at = size; given && at < given_size; at++)
        if (((const char *)given)[at])
            return FAIL(TRAIN_ERR_ARGUMENT,
                        "a %s sets a field that libtrain " TRAIN_VERSION " lacks", type);
    memset(known, 0, size);
    if (given)
        memcpy(known, given, MIN(given_size, size));
    memcpy(known, &size, sizeof size);
    return TRAIN_OK;
}
