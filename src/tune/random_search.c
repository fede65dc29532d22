/* Every point of the grids, for each sample, with the other parameters drawn at random. The last
 * grid varies fastest. */
#include "tune/distributions.h"
#include "tune/searcher.h"

/* A space is taken to be used up if this many draws for each earlier one find nothing new. */
enum {
    TRIES_PER_POINT = 20
};

/* One inside a choice is only another choice. */
static bool is_grid(const space_t *space, size_t domain)
{
    return space->all[domain].kind == DOMAIN_GRID
           && (!space->all[domain].parent || is_grid(space, space_parent_of(space, domain)));
}

/* Adds each way to go on from `values`, which has null for all but the grids that count. */
static bool add_combinations(const space_t *space, json_t *values, json_t *all)
{
    size_t first = json_array_size(values), domain = first;
    bool is_whole = true;
    for (; domain < space->count && !(is_grid(space, domain) && space_uses(space, domain, values));
         domain++)
        is_whole &= json_array_append_new(values, json_null()) == 0;
    if (domain == space->count)
        is_whole &= json_array_append_new(all, json_copy(values)) == 0;
    FOR_EACH_ITEM (domain < space->count ? space->all[domain].values : NULL, index, item) {
        if (!is_whole || json_array_size(all) > MOST_TRIALS)
            break;
        is_whole = json_array_append(values, item) == 0 && add_combinations(space, values, all);
        json_array_remove(values, domain);
    }
    while (json_array_size(values) > first)
        json_array_remove(values, json_array_size(values) - 1);
    return is_whole;
}

static json_t *list_combinations(const space_t *space)
{
    json_auto_t *values = json_array(), *all = json_array();
    return add_combinations(space, values, all) ? json_incref(all) : NULL;
}

int64_t space_grid_size(const space_t *space)
{
    json_auto_t *all = list_combinations(space);
    return (int64_t)json_array_size(all);
}

static json_t *draw_one(const space_t *space, json_t *combination, uint64_t *state)
{
    json_t *values = json_copy(combination);
    for (size_t i = 0; i < space->count; i++)
        if (!is_grid(space, i) && space_uses(space, i, values))
            json_array_set_new(values, i, domain_draw(&space->all[i], state));
    return values;
}

static bool is_new(json_t *seen, const json_t *values)
{
    AUTO_FREE char *text = json_to_text(values);
    return text && !json_object_get(seen, text)
           && json_object_set_new(seen, text, json_true()) == 0;
}

static json_t *draw(const space_t *space, int64_t seed, int64_t count, bool may_repeat)
{
    json_auto_t *combinations = list_combinations(space), *points = json_array(),
                *seen = json_object();
    size_t grid_size = json_array_size(combinations);
    AUTO_FREE bool *is_used_up = memory_zeroed(grid_size + 1, sizeof *is_used_up);
    if (!is_used_up || !grid_size)
        return NULL;
    for (size_t index = 0; index < (size_t)count; index++) {
        uint64_t state = random_stream(seed, (int64_t)index);
        json_t *combination = json_array_get(combinations, index % grid_size);
        json_auto_t *values = draw_one(space, combination, &state);
        bool *gives_up = &is_used_up[index % grid_size];
        for (size_t tries = 0; !may_repeat && !*gives_up && !is_new(seen, values); tries++) {
            *gives_up = tries > TRIES_PER_POINT * (index / grid_size);
            json_assign(&values, draw_one(space, combination, &state));
        }
        if (json_array_append(points, values) != 0)
            return NULL;
    }
    return json_incref(points);
}

const searcher_t random_searcher = {"random", .draw = draw};
