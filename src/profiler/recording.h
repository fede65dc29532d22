/* Turns a finished recording into a timeline. */
#pragma once

#include "formats/traces/timeline.h"

/* What to keep, on the clock of the recording's anchors. Spans that reach outside are cut to it. */
typedef struct trace_window {
    int64_t origin_ns; /* the trace's time 0; nothing earlier is kept */
    int64_t end_ns;
    int64_t first_step, last_step; /* further limits; -1 and INT64_MAX for none */
} trace_window_t;

static inline trace_window_t trace_window_from(int64_t origin_ns)
{
    return (trace_window_t){origin_ns, INT64_MAX, -1, INT64_MAX};
}

/* The timeline points into the recording. Free it whether or not this fails. */
train_status_t recording_decode(const buffer_t *recording, int rank, trace_window_t window,
                                timeline_t *timeline);
void timeline_free(timeline_t *timeline);
