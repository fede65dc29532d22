#include "formats/rank_groups.h"

enum {
    MAX_RUNS_SHOWN = 12
};

void rank_groups_add(json_t *groups, const char *description, int rank)
{
    if (!json_object_get(groups, description))
        json_object_set_new(groups, description, json_array());
    json_array_append_new(json_object_get(groups, description), json_integer(rank));
}

int ranks_member(const json_t *ranks, size_t index)
{
    return (int)json_integer_value(json_array_get(ranks, index));
}

void buffer_append_ranks(buffer_t *out, const json_t *ranks)
{
    size_t count = json_array_size(ranks), first = 0;
    buffer_append_text(out, count == 1 ? "rank " : "ranks ");
    for (int runs = 0; first < count && runs < MAX_RUNS_SHOWN; runs++) {
        size_t last = first;
        while (last + 1 < count && ranks_member(ranks, last + 1) == ranks_member(ranks, last) + 1)
            last++;
        buffer_printf(out, "%s%d", first ? "," : "", ranks_member(ranks, first));
        if (last > first)
            buffer_printf(out, "-%d", ranks_member(ranks, last));
        first = last + 1;
    }
    if (first < count)
        buffer_printf(out, " and %zu more", count - first);
}
