/* How long before a time limit a job must begin to stop, as a function of plain values. */
#pragma once

#include "base/base.h"

typedef struct save_costs {
    double measured_s;    /* the longest save so far; 0 if there has been none */
    double under_way_s;   /* for which one has been in the background; negative if none is */
    uint64_t share_bytes; /* that a rank writes */
} save_costs_t;

/* `least_s` is what the grace period gives, and `limit_s` is all the time that the job has. */
double stop_margin_s(double least_s, double limit_s, save_costs_t costs);

/* After how long a job that has timed no save should make one, so that its margin rests on more
 * than a guess. Infinite if the margin can grow no further. */
double stop_margin_measure_after_s(double least_s, double limit_s);
