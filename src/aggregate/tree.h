/* Where a rank stands among the nodes, and in the merge tree: first a tree within each node, then
 * one over the nodes' lowest ranks. */
#pragma once

enum {
    TREE_FAN_IN = 16,
    TREE_MAX_CHILDREN = 2 * TREE_FAN_IN
};

typedef struct layout {
    int rank, size, local_rank, local_size, node_rank, node_count;
    int parent; /* -1 for rank 0 */
    int height; /* levels below this rank, at most */
    int child_count;
    int children[TREE_MAX_CHILDREN], child_heights[TREE_MAX_CHILDREN];
} layout_t;

/* leaders[r] is the lowest rank on the node of rank r. */
layout_t layout_compute(const int *leaders, int size, int rank);
