/* References among parameters, as OmegaConf writes them: ${a.b}, ${.sibling},
 * ${oc.env:NAME,default}. Settings keep them as they were written, so that each use sees the final
 * values. */
#pragma once

#include "base/base.h"

typedef struct resolved {
    json_t *set, *given; /* as in settings_t. One that cannot be worked out stays as it was */
    json_t *used;        /* by name, the plain values that others refer to */
} resolved_t;

/* Either may be NULL. It fails for a cycle, or a result that is too large. Free it either way. */
train_status_t references_resolve(json_t *set, json_t *given, resolved_t *resolved);
void resolved_free(resolved_t *resolved);
#define resolved_auto_t AUTO(resolved_free) resolved_t

/* Adds to a layer's "set" each variable that `value` refers to, as oc.env.NAME. It then reaches the
 * ranks, and is recorded or hidden, like any parameter. */
train_status_t references_add_variables(json_t *layer, json_t *value);
