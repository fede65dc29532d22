/* Every holder takes the tensors, their pieces and the parts of those in the same order, so none
 * waits for one that is waiting for it. */
#include "store/origin/relay.h"

typedef struct relay {
    const team_t *team;
    const inventory_t *inventory;
    char *bounce;
    saved_error_t failure; /* of a copy function. The others still need this rank to pass data on */
} relay_t;

/* Goes through the elements that a piece has of a wanted box. */
typedef struct cursor {
    const wanted_box_t *wanted;
    box_walk_t walk;
    size_t within; /* bytes of the walk's run */
} cursor_t;

static size_t offset_of(const cursor_t *cursor)
{
    return (size_t)cursor->walk.from[1] * dtype_size(cursor->wanted->dtype) + cursor->within;
}

static void copy_on(relay_t *relay, cursor_t *cursor, size_t bytes, bool to_bounce)
{
    const wanted_box_t *wanted = cursor->wanted;
    size_t run_bytes = (size_t)cursor->walk.length * dtype_size(wanted->dtype);
    for (size_t done = 0, part; done < bytes && relay->failure.status == TRAIN_OK; done += part) {
        part = MIN(bytes - done, run_bytes - cursor->within);
        train_status_t status = tensor_memory_copy(
            &wanted->memory, inventory_text(relay->inventory, wanted->tensor->name),
            offset_of(cursor), relay->bounce + done, part, to_bounce);
        if (status != TRAIN_OK)
            relay->failure = error_save(status);
        if ((cursor->within += part) == run_bytes) {
            cursor->within = 0;
            box_walk_next(&cursor->walk);
        }
    }
}

static train_status_t pass_on(const team_t *team, const relay_route_t *route, int source,
                              char *data, size_t bytes)
{
    const int neighbours[] = {route->parent, route->below[0], route->below[1]};
    TRY(source == team->rank ? TRAIN_OK : team->receive(team, source, data, bytes));
    for (size_t i = 0; i < COUNT_OF(neighbours); i++)
        if (neighbours[i] >= 0 && neighbours[i] != source)
            TRY(team->send(team, neighbours[i], data, bytes));
    return TRAIN_OK;
}

static train_status_t relay_piece(relay_t *relay, const wanted_box_t *wanted,
                                  const relay_route_t *route, const stored_piece_t *piece)
{
    box_t shared;
    if (!box_intersect(&piece->box, &wanted->box, &shared))
        return TRAIN_OK;
    bool is_own = file_range_has(route->own, piece->file);
    int source = is_own ? relay->team->rank
                 : !file_range_has(route->branch, piece->file)
                     ? route->parent
                     : route->below[piece->file >= route->own.end];
    cursor_t cursor = {wanted, box_walk_start(&shared, &shared, &wanted->box), 0};
    bool is_in_place = cursor.walk.left == 1 && !wanted->memory.copy;
    size_t bytes = (size_t)box_volume(&shared) * dtype_size(wanted->dtype);
    for (size_t done = 0, part; done < bytes; done += part) {
        part = MIN(bytes - done, BOUNCE_BYTES);
        if (is_own && !is_in_place)
            copy_on(relay, &cursor, part, true);
        TRY(pass_on(relay->team, route, source,
                    is_in_place ? wanted->memory.data + offset_of(&cursor) + done : relay->bounce,
                    part));
        if (!is_own && !is_in_place)
            copy_on(relay, &cursor, part, false);
    }
    return TRAIN_OK;
}

static train_status_t find_routes(const team_t *team, const inventory_t *inventory,
                                  const wanted_box_t *wanted, size_t count, buffer_t *routes)
{
    buffer_auto_t claims = {0}, all_claims = {0}, all_routes = {0};
    relay_claims_append(&claims, inventory, wanted, count, team->rank);
    TRY(team_gather_bytes(team, &claims, &all_claims));
    TRY(team_agree(team, team->rank ? TRAIN_OK
                                    : relay_plan(&all_claims, team->size, inventory->count.files,
                                                 &all_routes)));
    return team_scatter_bytes(team, &all_routes, count * sizeof(relay_route_t), routes);
}

static int compare_tensors(const void *left, const void *right)
{
    const stored_tensor_t *a = ((const wanted_box_t *)left)->tensor,
                          *b = ((const wanted_box_t *)right)->tensor;
    return (a > b) - (a < b);
}

train_status_t tensors_read_together(const team_t *team, const inventory_t *inventory,
                                     wanted_box_t *wanted, size_t count, uint8_t *verified)
{
    buffer_auto_t packed_routes = {0};
    ARRAY_SORT(wanted, count, compare_tensors);
    TRY(find_routes(team, inventory, wanted, count, &packed_routes));
    const relay_route_t *routes = (const relay_route_t *)packed_routes.data;
    bool shares_any = false;
    for (size_t i = 0; i < count; i++) {
        wanted[i].own_files = routes[i].own;
        wanted[i].is_shared_out = routes[i].parent >= 0 || routes[i].below[0] >= 0;
        shares_any |= wanted[i].is_shared_out;
    }
    AUTO_FREE char *bounce = shares_any ? memory_resize(NULL, BOUNCE_BYTES) : NULL;
    TRY(team_agree(team, shares_any && !bounce ? FAIL_MEMORY()
                                               : tensors_read(inventory, wanted, count, verified)));
    relay_t relay = {team, inventory, .bounce = bounce};
    for (size_t i = 0; i < count; i++) {
        piece_range_t pieces = inventory_pieces_for(inventory, wanted[i].tensor, &wanted[i].box);
        for (; wanted[i].is_shared_out && pieces.first < pieces.end; pieces.first++)
            TRY(relay_piece(&relay, &wanted[i], &routes[i], pieces.first));
    }
    return team_agree(team, error_restore(&relay.failure));
}
