#include "store/policy/stop_margin.h"

/* What a busy shared file system gives each rank. */
#define GUESSED_BYTES_PER_S 25e6
/* How much longer than the longest so far a save may take: as a rule, and in a job that is short of
 * time. */
#define AMPLE_FACTOR 1.5
#define TIGHT_FACTOR 1.15
#define PART_FOR_ENDING (1 / 6.0) /* of the least margin */
#define MEASURE_WITHIN_PART 0.1   /* of the limit */

double stop_margin_s(double least_s, double limit_s, save_costs_t costs)
{
    double known_s = fmax(costs.measured_s, costs.under_way_s);
    double guess_s = costs.measured_s > 0 ? 0 : (double)costs.share_bytes / GUESSED_BYTES_PER_S;
    double ending_s = least_s * PART_FOR_ENDING;
    double ample_s = fmin(AMPLE_FACTOR * fmax(known_s, guess_s) + ending_s, limit_s / 2);
    double margin_s = fmax(fmax(least_s, ample_s), TIGHT_FACTOR * known_s + ending_s);
    /* The stop's save waits for that one. */
    return margin_s + (costs.under_way_s >= 0 ? known_s - costs.under_way_s : 0);
}

double stop_margin_measure_after_s(double least_s, double limit_s)
{
    return 2.01 * least_s < limit_s && isfinite(limit_s)
               ? fmin(MEASURE_WITHIN_PART * limit_s, INTERIM_INTERVAL_S)
               : INFINITY;
}
