/* The values that a sweep may give each parameter. */
#pragma once

#include "base/base.h"

typedef enum domain_kind {
    DOMAIN_CONSTANT,
    DOMAIN_GRID,
    DOMAIN_CHOICE,
    DOMAIN_UNIFORM,
    DOMAIN_LOGUNIFORM,
    DOMAIN_RANDINT,
} domain_kind_t;

/* It borrows from the JSON that it was read from. */
typedef struct domain {
    const char *name;
    domain_kind_t kind;
    const json_t *values; /* the constant, the list, or the two bounds */
} domain_t;

typedef struct space {
    domain_t *all;
    size_t count, capacity;
} space_t;

/* Returns what was expected instead, or NULL if all is well. */
const char *domain_read(domain_t *domain, const char *name, const json_t *given);
/* For any kind but a grid. */
json_t *domain_draw(const domain_t *domain, uint64_t *random_state);
