/* The values that a sweep may give each parameter. It all borrows from the JSON that it was read
 * from. */
#pragma once

#include "base/base.h"

typedef enum domain_kind {
    DOMAIN_GRID,
    DOMAIN_CHOICE,
    DOMAIN_UNIFORM,
    DOMAIN_LOGUNIFORM,
    DOMAIN_RANDINT,
    DOMAIN_NORMAL,
    DOMAIN_LOGNORMAL,
    DOMAIN_BETA,
} domain_kind_t;

/* A parameter that varies. */
typedef struct domain {
    char *name; /* dotted */
    domain_kind_t kind;
    const json_t *source;
    const json_t *values;      /* the list, or the two numbers */
    const json_t *weights, *q; /* NULL unless given */
    /* For one inside an item of another's list: that one's source, and which item. */
    const json_t *parent;
    size_t option, order; /* the second is its place in the tree */
} domain_t;

typedef struct space {
    json_t *tree; /* with the constants */
    domain_t *all;
    size_t count, capacity;
} space_t;

static inline bool domain_is_list(const domain_t *domain)
{
    return domain->kind <= DOMAIN_CHOICE;
}

/* Finds the domains, in the tree's order. On failure, *key is the one to point at. Free it either
 * way. */
train_status_t space_read(space_t *space, json_t *tree, const char **key);
void space_free(space_t *space);

/* Of a domain that has a parent, which comes before it. */
size_t space_parent_of(const space_t *space, size_t domain);
/* Do the values of the domains before it choose the item that it is inside, if any? */
bool space_uses(const space_t *space, size_t domain, const json_t *values);

/* `values` is an array, with one for each domain. The first gives the tree with those in place, and
 * the second has that under dotted names, in their order. NULL if memory ran out. */
json_t *space_fill(const space_t *space, const json_t *values);
json_t *space_flatten(json_t *filled);

/* One domain's part of that. */
json_t *space_fill_domain(const space_t *space, size_t domain, const json_t *values);

/* domain.c */

/* Does the object mean to be a domain, rightly written or not? */
bool domain_is_meant(json_t *given);
/* Sets all but the name. Returns what was expected instead, or NULL if all is well. */
const char *domain_read(domain_t *domain, json_t *given);
/* How many values it has, if they are a list or whole numbers; else 0. */
double domain_levels(const domain_t *domain);
/* The value with that share of the others below it, from 0 to below 1. It ignores weights. */
json_t *domain_at(const domain_t *domain, double share);
json_t *domain_draw(const domain_t *domain, uint64_t *random_state);
