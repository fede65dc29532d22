/* What rank 0 and the other ranks say to each other about a request from outside. */
#pragma once

#include "profiler/tracer.h"

enum {
    MESSAGE_MAX_BYTES = 3968,
    RANK_LIST_BYTES = 1024,
    WATCH_SLICES = 4
};

typedef enum message_type {
    /* Down the tree, to every rank. */
    ORDER_WATCH,   /* a double: for how many seconds */
    ORDER_RECORD,  /* a record_order_t */
    ORDER_STOP,    /* a stop_order_t */
    ORDER_EXAMINE, /* for its wrapper to do */
    ORDER_FORGET,  /* a uint32_t: the owner */
    /* Up the tree. */
    REPLY_STATUS,    /* a rank_status_t */
    REPLY_RECORDING, /* a recording_reply_t */
    REPLY_STOPPED,   /* a stopped_reply_t */
    /* Straight between a rank and rank 0. */
    CLOCK_ASK,    /* an int64_t: the rank's clock */
    CLOCK_ANSWER, /* the same, then rank 0's */
    FETCH,
    PIECE, /* the next bytes of the rank's recording */
} message_type_t;

typedef struct message_head {
    uint32_t type;
    uint32_t id;   /* of the conversation */
    int32_t from;  /* the rank that wrote it */
    uint32_t size; /* of the payload */
} message_head_t;

typedef struct message {
    message_head_t head;
    const char *payload; /* not aligned */
} message_t;

/* Times that are not known are NaN. */
typedef struct rank_status {
    int64_t step; /* -1 until it begins one */
    int64_t steps_in_window;
    double step_time_s, still_s;
    double input_share, waiting_share, waiting_by_slice[WATCH_SLICES];
    double cpu_percent, gpu_percent;
    uint64_t memory_bytes;
    bool advanced, past_first_step;
    open_spans_t spans;
} rank_status_t;

typedef struct record_order {
    trace_setup_t setup;
    char ranks[RANK_LIST_BYTES];
} record_order_t;

typedef struct recording_reply {
    int64_t step;
    int64_t status; /* a train_status_t */
} recording_reply_t;

typedef struct stop_order {
    int64_t owner;
    int64_t last_step; /* -1 to stop at once */
} stop_order_t;

typedef struct stopped_reply {
    uint64_t size; /* 0 if it has no recording */
    int64_t began_ns;
    int64_t status;
} stopped_reply_t;

#define MESSAGE_READ(message, variable) \
    memcpy(&(variable), (message)->payload, MIN(sizeof(variable), (message)->head.size))

/* A monitor's answer in other forms. */

/* For a person. It may hold control characters. */
void monitor_describe(const json_t *answer, bool with_timestamp, buffer_t *out);

/* Prometheus's text format. */
void monitor_to_prometheus(const json_t *answer, buffer_t *out);
