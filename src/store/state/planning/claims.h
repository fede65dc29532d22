/* Each rank tells rank 0 which boxes of which tensors it holds. A claim is one such box. */
#pragma once

#include "store/state/registry.h"

/* As it travels. The whole's shape, the box's offsets and extents, and the name come after it. */
typedef struct box_claim {
    uint32_t size, checksum;
    int32_t rank;
    uint8_t dtype, ndim;
    bool is_per_rank, is_fenced;
    int64_t numbers[];
} box_claim_t;

/* Without `has_checksums`, replicas are taken to be equal. */
void claims_append(buffer_t *out, const tensor_list_t *tensors, int rank, bool has_checksums);
const char *claim_name(const box_claim_t *claim);
box_t claim_whole(const box_claim_t *claim);
box_t claim_box(const box_claim_t *claim);

typedef struct holder {
    const box_claim_t *claim;
    size_t index; /* among all the claims, as they came */
} holder_t;

/* The ranks that hold one box of one tensor, in their order. */
typedef struct holding {
    holder_t *holders;
    size_t count;
    uint64_t bytes; /* of the box */
} holding_t;

typedef struct holdings {
    LIST_OF(holder_t) holders;
    LIST_OF(holding_t) boxes; /* those of a tensor are together */
} holdings_t;

/* Groups all ranks' claims into a zeroed struct, which points into them and must be freed whatever
 * happens. Ranks must agree on each tensor's type and shape. */
train_status_t holdings_make(const buffer_t *claims, holdings_t *holdings);
void holdings_free(holdings_t *holdings);

/* Does every tensor have each of its elements in just one box? */
train_status_t holdings_check_cover(const holdings_t *holdings);
/* Do the holders of each box have the same checksum? */
train_status_t holdings_check_replicas(const holdings_t *holdings);
