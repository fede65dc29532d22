#include "aggregate/team.h"

#include "aggregate/tree.h"

static train_status_t agree_alone(const team_t *team, train_status_t status)
{
    (void)team;
    return status;
}

static train_status_t broadcast_alone(const team_t *team, void *data, size_t bytes)
{
    (void)team, (void)data, (void)bytes;
    return TRAIN_OK;
}

static train_status_t combine_alone(const team_t *team, uint8_t *bits, size_t bytes)
{
    return broadcast_alone(team, bits, bytes);
}

const team_t team_alone = {0, 1, agree_alone, broadcast_alone, combine_alone, NULL, NULL};

train_status_t team_find_any(const team_t *team, bool *is_so)
{
    uint8_t bits = *is_so;
    TRY(team->combine_bitmap(team, &bits, 1));
    *is_so = bits;
    return TRAIN_OK;
}

train_status_t team_broadcast_bytes(const team_t *team, buffer_t *bytes)
{
    size_t size = bytes->size;
    TRY(team->broadcast(team, &size, sizeof size));
    bool is_ready = team->rank == 0 ? !bytes->failed : buffer_room(bytes, size) != NULL;
    TRY(team_agree(team, is_ready ? TRAIN_OK : FAIL_MEMORY()));
    bytes->size = size;
    return team->broadcast(team, bytes->data, size);
}

train_status_t team_broadcast_json(const team_t *team, json_t **value)
{
    buffer_auto_t text = {0};
    if (team->rank == 0)
        buffer_append_json(&text, *value, false);
    text.failed |= team->rank == 0 && !*value;
    TRY(team_broadcast_bytes(team, &text));
    bool is_read = team->rank == 0 || json_read(text.data, text.size, 0, NULL, value) == TRAIN_OK;
    return team_agree(team, is_read ? TRAIN_OK : FAIL_MEMORY());
}

/* A rank's place in a tree in which every branch is a run of ranks, led by its lowest. So the bytes
 * of a branch lie together. */
typedef struct branch {
    int parent, child_count, children[TREE_FAN_IN];
    size_t bytes, child_bytes[TREE_FAN_IN]; /* of the whole branch, and of each child's */
} branch_t;

static branch_t find_branch(const team_t *team)
{
    branch_t branch = {.parent = -1};
    int64_t leader = 0, end = team->size;
    for (;;) {
        int64_t span = (end - leader - 1 + TREE_FAN_IN - 1) / TREE_FAN_IN;
        if (leader == team->rank) {
            for (int64_t child = leader + 1; child < end; child += span)
                branch.children[branch.child_count++] = (int)child;
            return branch;
        }
        branch.parent = (int)leader;
        leader += 1 + (team->rank - leader - 1) / span * span;
        end = MIN(end, leader + span);
    }
}

static train_status_t measure_branch(const team_t *team, size_t own_bytes, branch_t *branch)
{
    *branch = find_branch(team);
    branch->bytes = own_bytes;
    for (int i = 0; i < branch->child_count; i++) {
        TRY(team->receive(team, branch->children[i], &branch->child_bytes[i], sizeof(size_t)));
        branch->bytes += branch->child_bytes[i];
    }
    return team->rank ? team->send(team, branch->parent, &branch->bytes, sizeof(size_t)) : TRAIN_OK;
}

train_status_t team_gather_bytes(const team_t *team, const buffer_t *own, buffer_t *all)
{
    branch_t branch;
    buffer_auto_t passing = {0};
    buffer_t *bytes = team->rank ? &passing : all;
    TRY(measure_branch(team, own->size, &branch));
    bool has_room = !own->failed && buffer_room(bytes, branch.bytes);
    TRY(team_agree(team, has_room ? TRAIN_OK : FAIL_MEMORY()));
    buffer_append(bytes, own->data, own->size);
    for (int i = 0; i < branch.child_count; bytes->size += branch.child_bytes[i++])
        TRY(team->receive(team, branch.children[i], bytes->data + bytes->size,
                          branch.child_bytes[i]));
    return team->rank ? team->send(team, branch.parent, bytes->data, bytes->size) : TRAIN_OK;
}

train_status_t team_scatter_bytes(const team_t *team, const buffer_t *all, size_t size,
                                  buffer_t *own)
{
    branch_t branch;
    TRY(measure_branch(team, size, &branch));
    TRY(team_agree(team,
                   buffer_room(own, team->rank ? branch.bytes : size) ? TRAIN_OK : FAIL_MEMORY()));
    if (team->rank)
        TRY(team->receive(team, branch.parent, own->data, branch.bytes));
    else
        buffer_append(own, all->data, size);
    own->size = size;
    size_t at = size;
    for (int i = 0; i < branch.child_count; at += branch.child_bytes[i++])
        TRY(team->send(team, branch.children[i],
                       branch.child_bytes[i] ? (team->rank ? own : all)->data + at : NULL,
                       branch.child_bytes[i]));
    return TRAIN_OK;
}

train_status_t team_gather_names(const team_t *team, const buffer_t *own, strings_t *all)
{
    buffer_auto_t packed = {0};
    TRY(team_gather_bytes(team, own, &packed));
    json_auto_t *seen = json_object();
    bool is_whole = true;
    for (size_t at = 0; is_whole && at < packed.size; at += strlen(packed.data + at) + 1) {
        const char *name = packed.data + at;
        is_whole =
            json_object_get(seen, name)
            || (!json_object_set_new(seen, name, json_true()) && strings_add(all, "%s", name));
    }
    return team_agree(team, is_whole ? TRAIN_OK : FAIL_MEMORY());
}
