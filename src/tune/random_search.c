/* Every point of the grids, for each sample, with the other parameters drawn at random. The last
 * grid varies fastest. */
#include "base/random.h"
#include "tune/searcher.h"

static int64_t grid_size(const domain_t *domain)
{
    return domain->kind == DOMAIN_GRID ? (int64_t)json_array_size(domain->values) : 1;
}

static int64_t trial_count(const space_t *space, int64_t samples)
{
    int64_t points = 1;
    for (size_t i = 0; i < space->count; i++)
        points = MIN(points * grid_size(&space->all[i]), MOST_TRIALS + 1);
    return points * samples;
}

static json_t *suggest(const space_t *space, int64_t seed, int64_t index)
{
    /* Each trial has a stream of its own, so that it does not depend on those before it. */
    uint64_t state = (uint64_t)seed;
    state = random_next(&state) ^ (uint64_t)index;
    state = random_next(&state);

    json_t *params = json_object();
    int64_t stride = trial_count(space, 1);
    for (size_t i = 0; i < space->count; i++) {
        const domain_t *domain = &space->all[i];
        stride /= grid_size(domain);
        size_t place = (size_t)(index / stride % grid_size(domain));
        json_object_set_new(params, domain->name,
                            domain->kind == DOMAIN_GRID
                                ? json_deep_copy(json_array_get(domain->values, place))
                                : domain_draw(domain, &state));
    }
    return params;
}

const searcher_t random_searcher = {"random", trial_count, suggest};
