#include "cli/series.h"

#include "tools/memory.h"

static void absorb(stretch_t *into, const stretch_t *other)
{
    if (into->lowest.step < 0 || other->lowest.value < into->lowest.value)
        into->lowest = other->lowest;
    if (into->highest.step < 0 || other->highest.value > into->highest.value)
        into->highest = other->highest;
    if (into->broken.step < 0)
        into->broken = other->broken;
    into->floor = fmin(into->floor, other->floor);
    into->ceiling = fmax(into->ceiling, other->ceiling);
}

static void halve(series_t *series)
{
    series->count /= 2;
    for (size_t i = 0; i < series->count; i++) {
        series->stretches[i] = series->stretches[2 * i];
        absorb(&series->stretches[i], &series->stretches[2 * i + 1]);
    }
    series->points_per_stretch *= 2;
}

void series_add(series_t *series, int64_t step, const row_value_t *value)
{
    point_t point = {step, value->value}, none = {-1, NAN};
    /* A band around a sum would be of its parts. */
    bool banded =
        value->reduction != TRAIN_REDUCE_SUM && isfinite(value->min) && isfinite(value->max);
    stretch_t own = {point, point, none, banded ? value->min : point.value,
                     banded ? value->max : point.value};
    if (!isfinite(point.value))
        own = (stretch_t){none, none, point, NAN, NAN};
    series->has_band |= own.floor < own.ceiling;
    series->points_per_stretch = MAX(series->points_per_stretch, 1);
    if (series->points++ % series->points_per_stretch) {
        absorb(&series->stretches[series->count - 1], &own);
        return;
    }
    if (series->count == series->most_stretches)
        halve(series);
    ARRAY_NEED(series->stretches, series->capacity, series->count + 1);
    series->stretches[series->count++] = own;
}

size_t stretch_points(const stretch_t *stretch, point_t points[3])
{
    const point_t all[] = {stretch->lowest, stretch->highest, stretch->broken};
    size_t count = 0;
    for (int64_t after = -1; count < COUNT_OF(all); after = points[count++].step) {
        const point_t *next = NULL;
        for (size_t i = 0; i < COUNT_OF(all); i++)
            if (all[i].step > after && (!next || all[i].step < next->step))
                next = &all[i];
        if (!next)
            break;
        points[count] = *next;
    }
    return count;
}
