/* Finds the rank that stands apart in a metric: once, by a NaN or a spike, or all the time. */
#pragma once

#include "cli/series.h"

typedef struct odd_point {
    int64_t step;
    int rank;
    double value;
} odd_point_t;

/* The rank that most often has one extreme, if one has in most steps, and its lead over all others.
 */
typedef struct majority {
    int rank;
    int64_t lead;
} majority_t;

/* Start it zeroed. */
typedef struct odd_ranks {
    int64_t points, broken_count, spike_count;
    double usual_spread, usual_value;
    odd_point_t first_broken, greatest_spike;
    double greatest_excess;
    majority_t lowest, highest;
} odd_ranks_t;

/* Each is the stretch of one point, and they come in the order of their steps. */
void odd_ranks_add(odd_ranks_t *odd, const stretch_t *point);
/* Appends what page/data/types.js calls an OddRank for each finding. */
void odd_ranks_list(const odd_ranks_t *odd, const char *metric, bool is_higher_better,
                    json_t *list);
