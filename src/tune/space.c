#include "tune/space.h"

#include "config/documents/document.h"
#include "config/param_tree.h"

static bool holds_domain(json_t *value)
{
    bool holds = domain_is_meant(value);
    FOR_EACH_ITEM (value, index, item)
        holds = holds || holds_domain(item);
    FOR_EACH_MEMBER (value, key, member)
        holds = holds || holds_domain(member);
    return holds;
}

static train_status_t add_domain(space_t *space, const char *name, json_t *given)
{
    domain_t domain = {0};
    const char *expected = domain_read(&domain, given);
    if (!expected && holds_domain((json_t *)domain.values))
        expected = "plain values in its list, with no range inside them";
    if (expected)
        return FAIL(TRAIN_ERR_SETTING, "\"%.200s\": expected %s", name, expected);
    if (!ARRAY_RESERVE(space->all, space->capacity, space->count + 1)
        || !(domain.name = string_copy(name)))
        return FAIL_MEMORY();
    space->all[space->count++] = domain;
    return TRAIN_OK;
}

static train_status_t read_below(space_t *space, const char *name, json_t *value, const char **key)
{
    if (*name && domain_is_meant(value))
        return add_domain(space, name, value);
    FOR_EACH_ITEM (value, index, item) {
        const char *list_key = *key;
        TRY(read_below(space, path_format("%s.%zu", name, index).text, item, key));
        *key = list_key;
    }
    FOR_EACH_MEMBER (value, inner, member) {
        *key = inner;
        TRY(read_below(space, path_format("%s%s%s", name, *name ? "." : "", inner).text, member,
                       key));
    }
    return TRAIN_OK;
}

train_status_t space_read(space_t *space, json_t *tree, const char **key)
{
    enum {
        DEEPEST_NESTING = 32
    };
    *space = (space_t){.tree = tree};
    *key = "space";
    if (json_depth(tree) > DEEPEST_NESTING)
        return FAIL(TRAIN_ERR_LIMIT, "the space is nested more than %d deep", DEEPEST_NESTING);
    return read_below(space, "", tree, key);
}

void space_free(space_t *space)
{
    for (size_t i = 0; i < space->count; i++)
        free(space->all[i].name);
    free(space->all);
    *space = (space_t){0};
}

static json_t *fill(const space_t *space, json_t *node, const json_t *values)
{
    for (size_t i = 0; json_is_object(node) && i < space->count; i++)
        if (space->all[i].source == node)
            return json_deep_copy(json_array_get(values, i));
    json_auto_t *copy = json_is_array(node)    ? json_array()
                        : json_is_object(node) ? json_object()
                                               : json_deep_copy(node);
    FOR_EACH_ITEM (node, index, item)
        if (json_array_append_new(copy, fill(space, item, values)) != 0)
            return NULL;
    FOR_EACH_MEMBER (node, key, member)
        if (json_object_set_new(copy, key, fill(space, member, values)) != 0)
            return NULL;
    return json_incref(copy);
}

json_t *space_fill(const space_t *space, const json_t *values)
{
    return fill(space, space->tree, values);
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

json_t *space_fill_flat(const space_t *space, const json_t *values)
{
    json_auto_t *nested = space_fill(space, values), *flat = NULL, *sorted = json_object();
    if (!nested || param_tree_overlay(&flat, nested) != TRAIN_OK)
        return NULL;
    AUTO_FREE const char **names = memory_zeroed(json_object_size(flat) + 1, sizeof *names);
    size_t count = 0;
    if (!names)
        return NULL;
    FOR_EACH_MEMBER (flat, name, unused)
        names[count++] = name;
    qsort(names, count, sizeof *names, compare_texts);
    for (size_t i = 0; i < count; i++)
        if (json_object_set_new(sorted, names[i],
                                document_as_written(json_object_get(flat, names[i]))))
            return NULL;
    return json_incref(sorted);
}
