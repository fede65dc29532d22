/* A rank's own part of the plan. It does not depend on the tensors that it was made from. */
#pragma once

#include "store/state/planning/plan.h"

/* A box that the rank writes some of, or compares, or both. */
typedef struct held_box {
    added_tensor_t tensor; /* all of the box */
    uint64_t skipped;      /* bytes of it, before those that the rank writes */
    uint64_t at, bytes;    /* of those, within the file's data */
    int32_t weight;        /* 0 unless it is compared */
    bool is_late;          /* a fence lets it be read after the call */
} held_box_t;

typedef struct piece {
    added_tensor_t tensor; /* as it is stored */
    size_t held;           /* which box it is of */
} piece_t;

typedef struct share {
    LIST_OF(held_box_t) held;
    LIST_OF(piece_t) pieces; /* in the order of the file */
    strings_t names;
    json_t *ties; /* as in ties.h, and for odd replicas too. May be NULL */
    buffer_t header;
    uint64_t bytes;
    atomic_int users; /* of one from share_create */
} share_t;

/* From a portion for each of the tensors, into a zeroed one. Free it whatever happens. `ties` may
 * be NULL. */
train_status_t share_make(const tensor_list_t *tensors, const portion_t *portions, json_t *ties,
                          int rank, share_t *share);
void share_free(share_t *share);

/* The same on the heap, since a copy in the background may outlive the plan that it follows. It is
 * freed when its last user lets go. Either of the other two takes NULL. */
train_status_t share_create(const tensor_list_t *tensors, const portion_t *portions, json_t *ties,
                            int rank, share_t **share);
share_t *share_use(share_t *share);
void share_let_go(share_t **share);

static inline uint64_t share_file_bytes(const share_t *share)
{
    return share->header.size + share->bytes;
}

/* Each rank sums these over the boxes that it compares, by their latest checksums. If all replicas
 * are equal, the ranks' sums add up to one that is_tally_even takes. So one number tells, however
 * many tensors there are and whichever ranks hold them. */
uint64_t replica_tally(const held_box_t *held);

/* Few enough that MPI's signed sum over MOST_RANKS cannot overflow. */
#define TALLY_MASK ((UINT64_C(1) << 38) - 1)

static inline bool is_tally_even(uint64_t tally)
{
    return !(tally & TALLY_MASK);
}
