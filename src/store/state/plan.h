/* Decides which rank writes what, so that each byte is written once and the ranks do about as much
 * as each other. */
#pragma once

#include "store/state/claims.h"
#include "store/state/registry.h"

/* What a rank writes of a box that it holds: a slice along the box's leading axis. */
typedef struct portion {
    int64_t first, count; /* of a box with no such axis, 0 and 1 is all. A count of 0 is nothing */
} portion_t;

/* For rank 0: appends a portion for each claim, in their order. */
train_status_t plan_portions(const buffer_t *claims, int ranks, buffer_t *portions);

/* A rank's own part of the plan. It does not depend on the registry that it was made from. */
typedef struct share {
    LIST_OF(added_tensor_t) pieces; /* in the order of the file */
    strings_t names;
    buffer_t header;
    uint64_t bytes;
} share_t;

/* From a portion for each of the registry's tensors, into a zeroed one. Free it whatever happens.
 */
train_status_t share_make(const registry_t *registry, const portion_t *portions, share_t *share);
void share_free(share_t *share);
