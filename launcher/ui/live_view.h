/* Progress while a trial runs, and its summary at the end, both from its overview.json. */
#pragma once

#include "store/record/record.h"

/* Start it zeroed. */
typedef struct live_view {
    double next_read, next_record_read, next_plain_line;
    int64_t total_steps;
    json_t *trends; /* by name: {step, values}, the latest that were seen */
    int64_t step;
    double time_s, steps_per_s;
} live_view_t;

/* Call it often; it decides when there is something to do. */
void live_view_update(live_view_t *view, const char *trial_dir);
void live_view_end(live_view_t *view);

void summary_print(const char *trial_dir, const trial_record_t *record);
