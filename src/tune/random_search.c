/* Every point of the grids, for each sample, with the other parameters drawn at random. The last
 * grid varies fastest. */
#include "tune/distributions.h"
#include "tune/searcher.h"

static int64_t grid_size(const domain_t *domain)
{
    return domain->kind == DOMAIN_GRID ? (int64_t)json_array_size(domain->values) : 1;
}

int64_t space_grid_size(const space_t *space)
{
    int64_t points = 1;
    for (size_t i = 0; i < space->count; i++)
        points = MIN(points * grid_size(&space->all[i]), MOST_TRIALS + 1);
    return points;
}

static json_t *draw(const space_t *space, int64_t seed, int64_t index)
{
    uint64_t state = random_stream(seed, index);
    json_t *values = json_array();
    int64_t stride = space_grid_size(space);
    for (size_t i = 0; i < space->count; i++) {
        const domain_t *domain = &space->all[i];
        stride /= grid_size(domain);
        size_t place = (size_t)(index / stride % grid_size(domain));
        json_array_append_new(values, domain->kind == DOMAIN_GRID
                                          ? json_deep_copy(json_array_get(domain->values, place))
                                          : domain_draw(domain, &state));
    }
    return values;
}

const searcher_t random_searcher = {"random", .draw = draw};
