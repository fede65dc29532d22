#include "config/param_tree.h"

#include "config/documents/document.h"

enum {
    MOST_NAME_BYTES = 2 << 20, /* of all together: a long key may have many below it */
    MOST_HINTS = 100
};

typedef struct overlay {
    json_t *leaves, *replaced; /* the second is a set */
    size_t name_bytes;
} overlay_t;

static bool is_branch(json_t *value)
{
    if (json_is_object(value))
        return json_object_size(value) && !document_unevaluated(value);
    FOR_EACH_ITEM (value, index, item)
        if (json_is_array(item) || (json_is_object(item) && !document_unevaluated(item)))
            return true;
    return false;
}

static train_status_t flatten(overlay_t *self, const char *prefix, const char *key, json_t *value)
{
    AUTO_FREE char *name = string_format("%s%s%s", prefix, *prefix ? "." : "", key);
    if (!name
        || ((json_is_array(value) || json_is_null(value) || document_unevaluated(value))
            && json_object_set_new(self->replaced, name, json_true()) != 0))
        return FAIL_MEMORY();
    if ((self->name_bytes += strlen(name)) > MOST_NAME_BYTES)
        return FAIL(TRAIN_ERR_LIMIT, "the parameters' names come to over %d bytes",
                    MOST_NAME_BYTES);
    if (!is_branch(value))
        return json_object_set(self->leaves, name, value) == 0 ? TRAIN_OK : FAIL_MEMORY();
    FOR_EACH_MEMBER (value, inner, member)
        TRY(flatten(self, name, inner, member));
    FOR_EACH_ITEM (value, index, item) {
        char digits[NUMBER_ROOM];
        *number_format_int(digits, (int64_t)index) = '\0';
        TRY(flatten(self, name, digits, item));
    }
    return TRAIN_OK;
}

/* The member of `object` whose key is the longest that `name` is below. `name` is cut to that. */
static json_t *cut_to_ancestor(const json_t *object, char *name)
{
    json_t *member = NULL;
    for (char *dot; !member && (dot = strrchr(name, '.'));) {
        *dot = '\0';
        member = json_object_get(object, name);
    }
    return member;
}

train_status_t param_tree_overlay(json_t **flat, json_t *nested)
{
    json_auto_t *leaves = json_object(), *replaced = json_object(), *result = json_object();
    overlay_t self = {leaves, replaced, 0};
    if (!leaves || !replaced || !result)
        return FAIL_MEMORY();
    FOR_EACH_MEMBER (nested, key, value)
        TRY(flatten(&self, "", key, value));
    FOR_EACH_MEMBER (*flat, name, value) {
        AUTO_FREE char *ancestor = string_copy(name);
        if (!ancestor
            || (!json_object_get(replaced, name) && !cut_to_ancestor(replaced, ancestor)
                && json_object_set(result, name, value) != 0))
            return FAIL_MEMORY();
    }
    FOR_EACH_MEMBER (leaves, name, value)
        if (json_object_set(result, name, value) != 0)
            return FAIL_MEMORY();
    return json_assign(flat, json_incref(result));
}

json_t *param_tree_find(const json_t *flat, const char *name, const json_t **holder)
{
    json_t *value = json_object_get(flat, name);
    path_t ancestor = path_format("%s", name);
    const char *rest = name + strlen(name);
    if (!value && (value = cut_to_ancestor(flat, ancestor.text)))
        rest = name + strlen(ancestor.text);
    if (holder)
        *holder = value;
    while (value && !document_unevaluated(value) && *rest++) {
        path_t key = path_format("%.*s", (int)strcspn(rest, "."), rest);
        int64_t index;
        rest += strcspn(rest, ".");
        value = json_is_array(value) && is_digit(*key.text) && text_to_int(key.text, &index)
                    ? json_array_get(value, (size_t)index)
                    : json_object_get(value, key.text);
    }
    return value;
}

/* Whole, or as an item of a list that was, or by one of its own items. */
static bool is_read(const char *name, const json_t *value, json_t *read)
{
    const char *dot = strrchr(name, '.');
    if (json_object_get(read, name)
        || (dot && is_digit(dot[1])
            && json_object_get(read, path_format("%.*s", (int)(dot - name), name).text)))
        return true;
    if (json_is_array(value) || json_is_object(value))
        FOR_EACH_MEMBER (read, other, unused)
            if (param_is_below(other, name))
                return true;
    return false;
}

static const char *nearest_of(json_t *read, const char *name)
{
    const char *nearest = NULL;
    size_t least = SIZE_MAX;
    FOR_EACH_MEMBER (read, candidate, unused) {
        size_t distance = text_distance(name, candidate);
        nearest = distance < least ? candidate : nearest;
        least = MIN(least, distance);
    }
    return nearest;
}

json_t *param_tree_unread(json_t *given, json_t *read)
{
    json_auto_t *unread = json_object();
    FOR_EACH_MEMBER (given, name, value)
        if (!is_read(name, value, read)
            && json_object_set_new(
                unread, name,
                json_text(json_object_size(unread) < MOST_HINTS ? nearest_of(read, name) : NULL)))
            return NULL;
    return json_incref(unread);
}
