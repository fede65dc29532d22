/* Nested parameters, as one flat object under dotted names. A list of plain values stays whole, and
 * any other list gives names with indices. */
#pragma once

#include "base/base.h"

/* Lays `nested` over *flat, which may be NULL. A list or a null replaces all that was below its
 * name.
 */
train_status_t param_tree_overlay(json_t **flat, json_t *nested);

/* Also looks inside lists and objects, and gives an unevaluated value for any name below it. Sets
 * *holder, if that is not NULL, to the member that it has looked in. */
json_t *param_tree_find(const json_t *flat, const char *name, const json_t **holder);

/* As "a.b" is below "a". */
static inline bool param_is_below(const char *name, const char *ancestor)
{
    return text_starts_with(name, ancestor) && name[strlen(ancestor)] == '.';
}

/* The names in `given` that are not in the set `read`, each with the nearest that is, or null. NULL
 * if memory ran out. */
json_t *param_tree_unread(json_t *given, json_t *read);
