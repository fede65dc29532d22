#include "aggregate/tree.h"

#include "base/base.h"

/* Each tree is a heap over its members, in rank order. */

static int parent_of(int index)
{
    return index ? (index - 1) / TREE_FAN_IN : -1;
}

static int height_of(int index, int count)
{
    int height = 0;
    for (int64_t first = index; (first = first * TREE_FAN_IN + 1) < count;)
        height++;
    return height;
}

static void add_child(layout_t *layout, int rank, int height)
{
    layout->children[layout->child_count] = rank;
    layout->child_heights[layout->child_count++] = height;
    layout->height = MAX(layout->height, height + 1);
}

static int node_size(const int *leaders, int size, int leader)
{
    int count = 0;
    for (int rank = leader; rank < size; rank++)
        count += leaders[rank] == leader;
    return count;
}

static void link_within_node(layout_t *layout, const int *leaders)
{
    for (int rank = 0, index = 0; rank < layout->size; rank++) {
        if (leaders[rank] != leaders[layout->rank])
            continue;
        if (index == parent_of(layout->local_rank))
            layout->parent = rank;
        if (parent_of(index) == layout->local_rank)
            add_child(layout, rank, height_of(index, layout->local_size));
        index++;
    }
}

static void link_between_nodes(layout_t *layout, const int *leaders)
{
    for (int rank = 0, index = 0; rank < layout->size; rank++) {
        if (leaders[rank] != rank)
            continue;
        if (index == parent_of(layout->node_rank))
            layout->parent = rank;
        if (parent_of(index) == layout->node_rank)
            add_child(layout, rank,
                      height_of(index, layout->node_count)
                          + height_of(0, node_size(leaders, layout->size, rank)));
        index++;
    }
}

layout_t layout_compute(const int *leaders, int size, int rank)
{
    layout_t layout = {.rank = rank, .size = size, .parent = -1};
    for (int other = 0; other < size; other++) {
        layout.local_size += leaders[other] == leaders[rank];
        layout.local_rank += other < rank && leaders[other] == leaders[rank];
        layout.node_count += leaders[other] == other;
        layout.node_rank += other < leaders[rank] && leaders[other] == other;
    }
    link_within_node(&layout, leaders);
    if (layout.local_rank == 0)
        link_between_nodes(&layout, leaders);
    return layout;
}
