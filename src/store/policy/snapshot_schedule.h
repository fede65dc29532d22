/* How long after one snapshot the next is due, as a function of plain values. */
#pragma once

#include "config/settings.h"

/* It is also the time from a start to the first. */
#define LEAST_AUTO_SNAPSHOT_INTERVAL_S 0.25
/* Of the time. What is measured leaves out such costs as the caches that a copy has emptied. */
#define AUTO_SNAPSHOT_SHARE 0.015

/* A cost is the time that one took from the program and from a CPU; 0 if there has been none. Of
 * the latest two the lesser counts, so that one hiccup leaves no long gap. */
static inline double snapshot_interval_s(interval_t every, double cost_s, double cost_before_s)
{
    double least_s = cost_before_s > 0 ? fmin(cost_s, cost_before_s) : cost_s;
    return every.seconds > 0 ? every.seconds
                             : fmax(least_s / AUTO_SNAPSHOT_SHARE, LEAST_AUTO_SNAPSHOT_INTERVAL_S);
}
