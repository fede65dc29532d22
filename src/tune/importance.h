/* Which parameters mattered. */
#pragma once

#include "tune/space.h"

typedef struct scored_values {
    const json_t *values; /* one for each domain */
    double merit;         /* not NaN */
} scored_values_t;

/* The share of the differences between the trials' ranks that this domain explains by itself,
 * beyond what chance would. NaN if there are too few trials to tell, or memory ran out. */
double domain_importance(const space_t *space, size_t domain, const scored_values_t *trials,
                         size_t count);
