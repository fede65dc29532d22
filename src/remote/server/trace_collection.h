/* One trace, as rank 0 runs it. trace.c decides when the ranks start and stop; capture.c hears that
 * they have stopped, and fetches and writes their recordings. */
#pragma once

#include "profiler/recording.h"
#include "remote/server/request_handlers.h"

typedef enum stage {
    STAGE_ABSENT, /* it was not chosen, or has nothing */
    STAGE_ASKED,
    STAGE_RECORDING,
    STAGE_STOPPED,
    STAGE_FETCHING,
    STAGE_WRITTEN,
    STAGE_LOST,
    STAGE_COUNT,
} stage_t;

typedef struct capture {
    office_t *office;
    const task_t *task;
    conversation_t talk;
    uint32_t owner;
    trace_window_t window; /* without an origin, it starts with the earliest recording */
    bool has_origin;
    json_t *notes;

    struct capture_rank {
        stage_t stage;
        size_t size;
        buffer_t recording;
    } * ranks;
    int in_stage[STAGE_COUNT];
    double last_news;
} capture_t;

/* Every rank starts as absent. `owner` is OWNER_NOBODY for the request's own. Close it whether or
 * not this fails. */
train_status_t capture_open(capture_t *capture, office_t *office, const task_t *task,
                            uint32_t owner);
void capture_close(capture_t *capture);

void capture_move(capture_t *capture, int rank, stage_t stage);
void capture_note(capture_t *capture, const char *note);

/* After `last_step`, or at once if that is -1. */
void capture_order_stop(capture_t *capture, int64_t last_step);
/* Waits a moment for a recording rank to say that it has stopped. */
void capture_hear_stops(capture_t *capture);
/* Stops any that still record, and gives up on those that do not answer. */
void capture_stop(capture_t *capture);

/* With `needs_step`, a trace that has no whole step is not kept. */
train_status_t capture_write(capture_t *capture, const char *logdir, bool needs_step,
                             json_t **summary);
