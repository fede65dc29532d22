/* Judges, from one rank's own history, when it has been still for too long. */
#pragma once

#include "base/base.h"

/* Each implies those before it. */
typedef enum stall_level {
    STALL_NONE,
    STALL_WARNING,
    STALL_TIMEOUT,
    STALL_START_TIMEOUT, /* too long even for a job that is starting */
} stall_level_t;

/* Zero all but the first field. */
typedef struct pace {
    double timeout_s; /* 0 for none */
    int64_t step;
    uint64_t progress;
    double still_s, in_step_s;
    double usual_step_s, longest_pause_s;
    bool timing_step;
} pace_t;

/* Returns true if the rank has advanced. */
bool pace_observe(pace_t *pace, int64_t step, uint64_t progress, double elapsed_s);
/* Has it been still for longer than its history explains? That comes before any level. */
bool pace_is_unusual(const pace_t *pace);
stall_level_t pace_stall_level(const pace_t *pace);

/* How often a rank that advances says so. It keeps the whole job's reports under 50 a second. */
double heartbeat_interval_s(double timeout_s, int ranks);
