/* Who reads which files for a box, and who passes its pieces to whom. */
#include "store/origin/relay.h"

/* As it travels. The box's offsets and extents come after it. */
typedef struct relay_claim {
    int32_t rank;
    uint16_t ndim, dtype;
    uint64_t tensor; /* from `ndim` on, equal bytes mean the same box */
    int64_t numbers[];
} relay_claim_t;

typedef struct claimant {
    const relay_claim_t *claim;
    relay_route_t *route;
} claimant_t;

static size_t size_of(const relay_claim_t *claim)
{
    return sizeof *claim + 2 * (size_t)claim->ndim * sizeof(int64_t);
}

void relay_claims_append(buffer_t *out, const inventory_t *inventory, const wanted_box_t *wanted,
                         size_t count, int rank)
{
    for (size_t i = 0; i < count; i++) {
        const box_t *box = &wanted[i].box;
        relay_claim_t claim = {rank, (uint16_t)box->ndim, (uint16_t)wanted[i].dtype,
                               (uint64_t)(wanted[i].tensor - inventory->tensors)};
        buffer_append(out, &claim, sizeof claim);
        buffer_append(out, box->offset, (size_t)box->ndim * sizeof(int64_t));
        buffer_append(out, box->extent, (size_t)box->ndim * sizeof(int64_t));
    }
}

static int compare_boxes(const relay_claim_t *a, const relay_claim_t *b)
{
    size_t skipped = offsetof(relay_claim_t, ndim);
    return memcmp((const char *)a + skipped, (const char *)b + skipped,
                  MIN(size_of(a), size_of(b)) - skipped);
}

static int compare_claimants(const void *left, const void *right)
{
    const relay_claim_t *a = ((const claimant_t *)left)->claim,
                        *b = ((const claimant_t *)right)->claim;
    int order = compare_boxes(a, b);
    return order ? order : (a->rank > b->rank) - (a->rank < b->rank);
}

/* Returns the rank at the top of these, or -1. */
static int link_holders(const claimant_t *holders, size_t count, int parent)
{
    if (!count)
        return -1;
    size_t middle = count / 2;
    relay_route_t *route = holders[middle].route;
    int rank = holders[middle].claim->rank;
    route->parent = parent;
    route->branch = (file_range_t){holders[0].route->own.first, holders[count - 1].route->own.end};
    route->below[0] = link_holders(holders, middle, rank);
    route->below[1] = link_holders(holders + middle + 1, count - middle - 1, rank);
    return rank;
}

/* A file belongs to the rank at the same fraction of the job, or else to the holder before that. */
static void route_holders(const claimant_t *holders, size_t count, size_t ranks, size_t files)
{
    size_t end = files;
    for (size_t i = count; i-- > 0; end = holders[i].route->own.first)
        holders[i].route->own = (file_range_t){
            i ? ((size_t)holders[i].claim->rank * files + ranks - 1) / ranks : 0, end};
    link_holders(holders, count, -1);
}

train_status_t relay_plan(const buffer_t *claims, int ranks, size_t files, buffer_t *routes)
{
    size_t count = 0;
    for (size_t at = 0; at < claims->size; at += size_of((relay_claim_t *)(claims->data + at)))
        count++;
    AUTO_FREE claimant_t *all = memory_zeroed(count + 1, sizeof *all);
    relay_route_t *route = (relay_route_t *)buffer_room(routes, count * sizeof *route);
    if (!all || !route)
        return FAIL_MEMORY();
    memset(route, 0, count * sizeof *route);
    routes->size += count * sizeof *route;
    for (size_t i = 0, at = 0; i < count; at += size_of(all[i++].claim))
        all[i] = (claimant_t){(const relay_claim_t *)(claims->data + at), &route[i]};
    ARRAY_SORT(all, count, compare_claimants);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_boxes(all[first].claim, all[end].claim) == 0)
            end++;
        route_holders(all + first, end - first, (size_t)ranks, files);
    }
    return TRAIN_OK;
}
