#include "tune/space.h"

#include "config/documents/document.h"
#include "config/param_tree.h"

/* `within` has the parent and the option of any domain that is found. */
static train_status_t read_below(space_t *space, const char *name, json_t *value,
                                 const domain_t *within, const char **key);

static train_status_t add_domain(space_t *space, const char *name, json_t *given,
                                 const domain_t *within, const char **key)
{
    domain_t domain = {0};
    const char *expected = domain_read(&domain, given), *own_key = *key;
    if (expected)
        return FAIL(TRAIN_ERR_SETTING, "\"%.200s\": expected %s", name, expected);
    if (!ARRAY_RESERVE(space->all, space->capacity, space->count + 1)
        || !(domain.name = string_copy(name)))
        return FAIL_MEMORY();
    domain.parent = within->parent;
    domain.option = within->option;
    domain.order = space->count;
    space->all[space->count++] = domain;
    FOR_EACH_ITEM (domain_is_list(&domain) ? domain.values : NULL, index, item) {
        TRY(read_below(space, name, item, &(domain_t){.parent = given, .option = index}, key));
        *key = own_key;
    }
    return TRAIN_OK;
}

static train_status_t read_below(space_t *space, const char *name, json_t *value,
                                 const domain_t *within, const char **key)
{
    if (*name && domain_is_meant(value))
        return add_domain(space, name, value, within, key);
    FOR_EACH_ITEM (value, index, item) {
        const char *list_key = *key;
        TRY(read_below(space, path_format("%s.%zu", name, index).text, item, within, key));
        *key = list_key;
    }
    FOR_EACH_MEMBER (value, inner, member) {
        *key = inner;
        TRY(read_below(space, path_format("%s%s%s", name, *name ? "." : "", inner).text, member,
                       within, key));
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
    return read_below(space, "", tree, &(domain_t){0}, key);
}

void space_free(space_t *space)
{
    for (size_t i = 0; i < space->count; i++)
        free(space->all[i].name);
    free(space->all);
    *space = (space_t){0};
}

size_t space_parent_of(const space_t *space, size_t domain)
{
    size_t parent = 0;
    while (space->all[parent].source != space->all[domain].parent)
        parent++;
    return parent;
}

bool space_uses(const space_t *space, size_t domain, const json_t *values)
{
    if (!space->all[domain].parent)
        return true;
    size_t parent = space_parent_of(space, domain);
    return space_uses(space, parent, values)
           && json_equal(json_array_get(values, parent),
                         json_array_get(space->all[parent].values, space->all[domain].option));
}

static json_t *fill(const space_t *space, json_t *node, const json_t *values);

json_t *space_fill_domain(const space_t *space, size_t domain, const json_t *values)
{
    const domain_t *own = &space->all[domain];
    for (size_t inner = domain + 1; inner < space->count; inner++)
        if (space->all[inner].parent == own->source && space_uses(space, inner, values))
            return fill(space, json_array_get(own->values, space->all[inner].option), values);
    return json_deep_copy(json_array_get(values, domain));
}

static json_t *fill(const space_t *space, json_t *node, const json_t *values)
{
    for (size_t i = 0; json_is_object(node) && i < space->count; i++)
        if (space->all[i].source == node)
            return space_fill_domain(space, i, values);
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

json_t *space_flatten(json_t *nested)
{
    json_auto_t *flat = NULL, *sorted = json_object();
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
