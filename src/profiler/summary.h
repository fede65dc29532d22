/* Where the time of a trace went. docs/profiling.md describes the JSON. */
#pragma once

#include "formats/traces/timeline.h"

/* Start it zeroed. */
typedef struct trace_summary {
    json_t *spans; /* by name */
    int ranks;
    int64_t first_step, last_step, whole_steps;
    uint64_t events, dropped;
} trace_summary_t;

train_status_t summary_add(trace_summary_t *summary, const timeline_t *timeline);
/* NULL if memory ran out. */
json_t *summary_to_json(const trace_summary_t *summary);

/* For a person. Names may still hold control characters only as escapes. */
void summary_describe(const json_t *summary, buffer_t *out);
