#include "cli/series.h"

#include "tools/memory.h"

static void absorb(stretch_t *into, const stretch_t *other)
{
    if (into->lowest.step < 0 || other->lowest.value < into->lowest.value) {
        into->lowest = other->lowest;
        into->lowest_rank = other->lowest_rank;
    }
    if (into->highest.step < 0 || other->highest.value > into->highest.value) {
        into->highest = other->highest;
        into->highest_rank = other->highest_rank;
    }
    if (into->broken.step < 0) {
        into->broken = other->broken;
        into->broken_rank = other->broken_rank;
    }
    into->floor = fmin(into->floor, other->floor);
    into->ceiling = fmax(into->ceiling, other->ceiling);
    into->last_step = other->last_step;
    into->last_s = other->last_s;
    if (!other->finite)
        return;
    /* A sum could overflow, and rounding must not move the mean of equal values. */
    double share = (double)other->finite / (double)(into->finite + other->finite);
    double mean = into->finite ? into->mean * (1 - share) + other->mean * share : other->mean;
    into->mean = fmin(fmax(mean, into->lowest.value), into->highest.value);
    into->finite += other->finite;
}

void series_thin(series_t *series, size_t most)
{
    if (series->count <= most)
        return;
    size_t joined = (series->count + most - 1) / most, kept = 0;
    for (size_t i = 0; i < series->count; i++) {
        if (i % joined)
            absorb(&series->stretches[kept - 1], &series->stretches[i]);
        else
            series->stretches[kept++] = series->stretches[i];
    }
    series->count = kept;
    series->points_per_stretch *= joined;
}

static int rank_that_broke(const row_value_t *value)
{
    if (value->ranks < 2)
        return NO_RANK;
    if (value->nan_rank != NO_RANK || value->min == value->max)
        return value->nan_rank;
    return isinf(value->max) ? value->max_rank : isinf(value->min) ? value->min_rank : NO_RANK;
}

stretch_t stretch_of(int64_t step, double seconds, const row_value_t *value)
{
    point_t point = {step, value->value}, none = {-1, NAN};
    if (!isfinite(point.value))
        return (stretch_t){none,    none,    point, NAN, NAN,     step,    step,
                           seconds, seconds, 0,     NAN, NO_RANK, NO_RANK, rank_that_broke(value)};
    /* A band around a sum would be of its parts. */
    bool banded =
        value->reduction != TRAIN_REDUCE_SUM && isfinite(value->min) && isfinite(value->max);
    double least = banded ? value->min : point.value, most = banded ? value->max : point.value;
    return (stretch_t){point,
                       point,
                       none,
                       least,
                       most,
                       step,
                       step,
                       seconds,
                       seconds,
                       1,
                       point.value,
                       least < most ? value->min_rank : NO_RANK,
                       least < most ? value->max_rank : NO_RANK,
                       NO_RANK};
}

void series_add(series_t *series, int64_t step, const row_value_t *value)
{
    stretch_t point = stretch_of(step, 0, value);
    series_add_stretch(series, &point);
}

void series_add_stretch(series_t *series, const stretch_t *point)
{
    series->has_band |= point->floor < point->ceiling;
    series->points_per_stretch = MAX(series->points_per_stretch, 1);
    if (series->points++ % series->points_per_stretch) {
        absorb(&series->stretches[series->count - 1], point);
        return;
    }
    if (series->count == series->most_stretches)
        series_thin(series, series->count / 2);
    ARRAY_NEED(series->stretches, series->capacity, series->count + 1);
    series->stretches[series->count++] = *point;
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
