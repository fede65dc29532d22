/* One trace, as rank 0 runs it. trace_handler.c decides when the ranks start and stop; this hears
 * that they have stopped, and fetches and writes their recordings. */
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

typedef struct trace_collection {
    job_facts_t *job;
    const task_t *task;
    conversation_t conversation;
    uint32_t owner;
    trace_window_t window; /* without an origin, it starts with the earliest recording */
    bool has_origin;
    json_t *notes;

    struct collection_rank {
        stage_t stage;
        size_t size;
        buffer_t recording;
    } * ranks;
    int in_stage[STAGE_COUNT];
    double last_heard;
} trace_collection_t;

/* Every rank starts as absent. `owner` is OWNER_NOBODY for the request's own. Close it whether or
 * not this fails. */
train_status_t collection_open(trace_collection_t *collection, job_facts_t *job, const task_t *task,
                               uint32_t owner);
void collection_close(trace_collection_t *collection);

void collection_move(trace_collection_t *collection, int rank, stage_t stage);
void collection_note(trace_collection_t *collection, const char *note);

/* After `last_step`, or at once if that is -1. */
void collection_order_stop(trace_collection_t *collection, int64_t last_step);
/* Waits a moment for a recording rank to say that it has stopped. */
void collection_hear_stops(trace_collection_t *collection);
/* Stops any that still record, and gives up on those that do not answer. */
void collection_stop(trace_collection_t *collection);

/* With `needs_step`, a trace that has no whole step is not kept. */
train_status_t collection_write(trace_collection_t *collection, const char *logdir, bool needs_step,
                                json_t **summary);
