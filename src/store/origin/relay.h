/* A box that several ranks want is read from the storage once. Its holders share out the files, so
 * that in the layout that was saved each reads the one that it wrote. They then pass each piece on
 * through a binary tree of themselves. */
#pragma once

#include "store/state/tensor_reader.h"

/* A holder's place among the others of one box. */
typedef struct relay_route {
    int parent, below[2];     /* ranks, or -1. The second's files come after this rank's */
    file_range_t own, branch; /* that this rank reads; and that it or any below it does */
} relay_route_t;

/* What a rank tells rank 0 of its boxes. */
void relay_claims_append(buffer_t *out, const inventory_t *inventory, const wanted_box_t *wanted,
                         size_t count, int rank);
/* For rank 0: appends a route for each of all ranks' claims, in their order. */
train_status_t relay_plan(const buffer_t *claims, int ranks, size_t files, buffer_t *routes);

/* Collective, and agrees on its outcome. It is tensors_read otherwise, but reorders `wanted`. */
train_status_t tensors_read_together(const team_t *team, const inventory_t *inventory,
                                     wanted_box_t *wanted, size_t count, uint8_t *verified);
