#include "cli/report/odd_ranks.h"

/* A spike sets the ranks this many times further apart than they lately were. */
#define SPIKE_SPREADS 10.0
/* Ranks that differ by less than this share of the value are alike. */
#define LEAST_SPREAD 0.01
#define ALWAYS_LEAD 0.9 /* 95% of the points, less the other 5% */

enum {
    POINTS_TO_KNOW = 20
};

static void vote(majority_t *majority, int rank)
{
    if (!majority->lead)
        majority->rank = rank;
    majority->lead += rank == majority->rank ? 1 : -1;
}

static void look_for_spike(odd_ranks_t *odd, const stretch_t *point)
{
    double spread = point->ceiling - point->floor;
    if (odd->points < POINTS_TO_KNOW / 2 || spread <= SPIKE_SPREADS * odd->usual_spread
        || spread <= fabs(odd->usual_value))
        return;
    odd->spike_count++;
    if (spread <= odd->greatest_excess)
        return;
    odd->greatest_excess = spread;
    odd->greatest_spike =
        point->ceiling - odd->usual_value >= odd->usual_value - point->floor
            ? (odd_point_t){point->first_step, point->highest_rank, point->ceiling}
            : (odd_point_t){point->first_step, point->lowest_rank, point->floor};
}

void odd_ranks_add(odd_ranks_t *odd, const stretch_t *point)
{
    if (point->broken_rank != NO_RANK && !odd->broken_count++)
        odd->first_broken =
            (odd_point_t){point->broken.step, point->broken_rank, point->broken.value};
    if (!point->finite)
        return;
    look_for_spike(odd, point);
    double spread = point->ceiling - point->floor;
    odd->points++;
    double share = 1 / (double)MIN(odd->points, POINTS_TO_KNOW);
    odd->usual_spread += (spread - odd->usual_spread) * share;
    odd->usual_value += (point->mean - odd->usual_value) * share;
    bool are_apart = spread > LEAST_SPREAD * fabs(point->mean);
    vote(&odd->lowest, are_apart ? point->lowest_rank : NO_RANK);
    vote(&odd->highest, are_apart ? point->highest_rank : NO_RANK);
}

static void add_finding(json_t *list, const char *metric, const char *kind, odd_point_t point,
                        int64_t count)
{
    json_array_append_new(list, json_pack("{so ss si sI so sI}", "metric", json_text(metric),
                                          "kind", kind, "rank", point.rank, "step",
                                          (json_int_t)point.step, "value",
                                          json_of_number(point.value), "count", (json_int_t)count));
}

static bool is_always(const odd_ranks_t *odd, majority_t majority)
{
    return odd->points >= POINTS_TO_KNOW && majority.rank != NO_RANK
           && (double)majority.lead >= ALWAYS_LEAD * (double)odd->points;
}

void odd_ranks_list(const odd_ranks_t *odd, const char *metric, bool is_higher_better, json_t *list)
{
    if (odd->broken_count)
        add_finding(list, metric, "broken", odd->first_broken, odd->broken_count);
    if (odd->spike_count)
        add_finding(list, metric, "spike", odd->greatest_spike, odd->spike_count);
    /* Of two ranks, one is lowest whenever the other is highest. The worse one is named. */
    bool is_low = is_always(odd, odd->lowest), is_high = is_always(odd, odd->highest);
    if (is_low && (is_higher_better || !is_high))
        add_finding(list, metric, "lowest", (odd_point_t){.rank = odd->lowest.rank}, odd->points);
    else if (is_high)
        add_finding(list, metric, "highest", (odd_point_t){.rank = odd->highest.rank}, odd->points);
}
