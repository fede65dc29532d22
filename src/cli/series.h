/* A metric's curve, thinned in bounded memory. Each stretch of it keeps its mean, its lowest and
 * its highest point, and one that is not finite, so no spike is lost. */
#pragma once

#include "formats/row.h"

typedef struct point {
    int64_t step;
    double value;
} point_t;

typedef struct stretch {
    point_t lowest, highest, broken; /* a step of -1 where there is none */
    double floor, ceiling;           /* of the band across ranks */
    int64_t first_step, last_step;
    double first_s, last_s; /* of training */
    uint64_t finite;        /* how many points the mean is of */
    double mean;
    /* Which gave the least value in the lowest point, the greatest in the highest, and what broke
     * the third. NO_RANK if no rank stood apart. */
    int lowest_rank, highest_rank, broken_rank;
} stretch_t;

/* Zero all but the first field, which must be even. */
typedef struct series {
    size_t most_stretches;
    stretch_t *stretches;
    size_t count, capacity;
    uint64_t points, points_per_stretch;
    bool has_band;
} series_t;

/* For a score from outside. */
static inline row_value_t value_of_no_rank(double value)
{
    return (row_value_t){.value = value, .min = value, .max = value, .nan_rank = NO_RANK};
}

/* The stretch of just this point. */
stretch_t stretch_of(int64_t step, double seconds, const row_value_t *value);

/* Points come in the order of their steps. */
void series_add(series_t *series, int64_t step, const row_value_t *value);
void series_add_stretch(series_t *series, const stretch_t *point);

/* Joins neighbours, until there are at most that many stretches. */
void series_thin(series_t *series, size_t most);

/* Sets the stretch's distinct points, in the order of their steps, and returns how many. */
size_t stretch_points(const stretch_t *stretch, point_t points[3]);
