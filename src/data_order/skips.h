/* The data that a trial leaves out. A step's data is named by the step that would have had it if
 * nothing were left out, so a range keeps its meaning whatever else is left out later. */
#pragma once

#include "base/base.h"

typedef struct skip {
    json_t *source;
    int64_t first, count;
} skip_t;

extern const schema_t skip_schema;

/* In rising order, and apart. Start it zeroed. */
typedef LIST_OF(skip_t) skips_t;

int64_t skips_data_step(const skips_t *skips, int64_t step);
/* Leaves out what `count` steps have had, from `first_step` on. */
train_status_t skips_add(skips_t *skips, int64_t first_step, int64_t count);
/* Replaces *skips. */
train_status_t skips_copy(skips_t *skips, const skips_t *from);
