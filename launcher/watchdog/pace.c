#include "watchdog/pace.h"

#define WARNING_STEPS 10.0
/* An evaluation or a save that has been seen once will come again. */
#define WARNING_PAUSES 2.0

#define LEAST_UNUSUAL_S 2.0

#define START_TIMEOUTS 10.0
#define LEAST_START_TIMEOUT_S 60.0

bool pace_observe(pace_t *pace, int64_t step, uint64_t progress, double elapsed_s)
{
    pace->still_s += elapsed_s;
    pace->in_step_s += elapsed_s;
    if (step == pace->step && progress == pace->progress)
        return false;
    /* Starting up and a first step say nothing about the steps that follow. */
    if (pace->usual_step_s > 0)
        pace->longest_pause_s = MAX(pace->longest_pause_s, pace->still_s);
    if (step > pace->step) {
        if (pace->timing_step)
            pace->usual_step_s +=
                (pace->in_step_s - pace->usual_step_s) / (pace->usual_step_s > 0 ? 8 : 1);
        pace->timing_step = true;
        pace->in_step_s = 0;
    }
    pace->step = step;
    pace->progress = progress;
    pace->still_s = 0;
    return true;
}

static double longest_usual_s(const pace_t *pace)
{
    return MAX(WARNING_STEPS * pace->usual_step_s, WARNING_PAUSES * pace->longest_pause_s);
}

bool pace_is_unusual(const pace_t *pace)
{
    return pace->still_s >= MAX(longest_usual_s(pace),
                                pace->usual_step_s > 0 ? LEAST_UNUSUAL_S : LEAST_STALL_WARNING_S);
}

stall_level_t pace_stall_level(const pace_t *pace)
{
    double usual_s = longest_usual_s(pace);
    if (pace->timeout_s > 0 && pace->still_s >= pace->timeout_s)
        return pace->still_s >= MAX(START_TIMEOUTS * pace->timeout_s, LEAST_START_TIMEOUT_S)
                   ? STALL_START_TIMEOUT
                   : STALL_TIMEOUT;
    return pace->still_s >= MAX(usual_s, LEAST_STALL_WARNING_S) ? STALL_WARNING : STALL_NONE;
}

double heartbeat_interval_s(double timeout_s, int ranks)
{
    double shortest_s =
        timeout_s > 0 ? MIN(timeout_s, LEAST_STALL_WARNING_S) : LEAST_STALL_WARNING_S;
    return MAX(shortest_s / 3, ranks / 50.0);
}
