/* What one rank recorded, ready to be encoded. Times are nanoseconds from the start of the trace.
 */
#pragma once

#include "base/base.h"

typedef enum event_type {
    EVENT_WORK = TRAIN_SPAN_WORK,
    EVENT_INPUT = TRAIN_SPAN_INPUT,
    EVENT_COMMUNICATION = TRAIN_SPAN_COMMUNICATION,
    EVENT_STEP,
    EVENT_PART_OF_STEP, /* the trace has only its start */
    EVENT_INSTANT,
    EVENT_COUNTER,
    EVENT_TYPE_COUNT,
} event_type_t;

typedef struct timeline_arg {
    enum {
        ARG_INT,
        ARG_DOUBLE,
        ARG_TEXT
    } type;
    uint32_t name;
    uint32_t next; /* as first_arg */
    union {
        int64_t integer;
        double number;
        const char *text; /* any bytes */
    };
} timeline_arg_t;

typedef struct timeline_event {
    int64_t start_ns, end_ns;
    union {
        int64_t step;
        double value; /* of a counter */
    };
    uint32_t first_arg; /* an index + 1, or 0 */
    uint16_t name;      /* 0 for a step */
    uint8_t type;
} timeline_event_t;

/* A thread. Its events are in order of their starts, a parent before its children. */
typedef struct timeline_line {
    uint32_t thread_id;
    char name[16];
    size_t first, end; /* among the events */
} timeline_line_t;

typedef struct timeline {
    int rank;
    const char *host;
    int64_t start_unix_ns, duration_ns;
    int64_t clock_error_ns; /* against rank 0; below zero if it is not known */
    uint64_t dropped;

    const char **names; /* any bytes */
    size_t name_count;
    timeline_line_t *lines;
    size_t line_count, line_capacity;
    timeline_event_t *events;
    size_t event_count, event_capacity;
    timeline_arg_t *args;
    size_t arg_count, arg_capacity;
} timeline_t;

static inline bool event_is_step(const timeline_event_t *event)
{
    return event->type == EVENT_STEP || event->type == EVENT_PART_OF_STEP;
}

static inline const timeline_arg_t *timeline_arg(const timeline_t *timeline, uint32_t link)
{
    return link ? &timeline->args[link - 1] : NULL;
}

/* Appends the contents of an .xplane.pb file. */
void xspace_encode(buffer_t *out, const timeline_t *timeline);

/* Chrome's Trace Event JSON: the head, each rank in any order, then the tail. */
typedef struct chrome_trace {
    buffer_t text; /* the caller may take from it between calls */
    bool has_events, has_unaligned_rank;
    int64_t largest_error_ns;
    int64_t clock_error_ns; /* between any two ranks */
    uint64_t dropped;
} chrome_trace_t;

void chrome_trace_begin_rank(chrome_trace_t *trace, const timeline_t *timeline);
void chrome_trace_add_event(chrome_trace_t *trace, const timeline_t *timeline,
                            const timeline_line_t *line, const timeline_event_t *event);
void chrome_trace_end(chrome_trace_t *trace);
