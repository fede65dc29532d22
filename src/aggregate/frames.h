/* The stream that flows from a rank's threads, up the tree, to the writer. It never leaves the job,
 * so it has no version and uses the machine's own byte order. */
#pragma once

#include "aggregate/cell.h"

/* Where a rank is. Everything that it logged at an earlier position is complete. */
typedef struct position {
    int64_t step;
    int64_t part; /* flushes so far in this step */
} position_t;

#define POSITION_END ((position_t){INT64_MAX, INT64_MAX})

static inline bool position_before(position_t a, position_t b)
{
    return a.step < b.step || (a.step == b.step && a.part < b.part);
}

static inline bool position_is_end(position_t position)
{
    return position.part == INT64_MAX;
}

typedef enum frame_type {
    FRAME_NAME,     /* a uint32_t id, then its text; before the sender first uses that id */
    FRAME_SEGMENT,  /* a segment_head_t, then items */
    FRAME_SAMPLE,   /* the same, with system readings; it replaces the one before */
    FRAME_PROGRESS, /* a progress_t */
    FRAME_SYNC,     /* empty; whatever came before must be written without waiting for more */
    FRAME_NOTE,     /* anything else that ranks tell the root; opaque here */
} frame_type_t;

typedef struct frame {
    frame_type_t type;
    const char *payload;
    size_t size;
} frame_t;

enum {
    ON_RANK_AXIS = -1
};

/* A segment holds the values of one future line. */
typedef struct segment_head {
    position_t position;
    int64_t own_step; /* for events on another axis; else ON_RANK_AXIS */
    int64_t time_ms;  /* since the ranks started: no host's own clock means anything to another */
    int32_t rank;     /* whose, if it has items of one value */
    uint32_t late;
} segment_head_t;

typedef struct progress {
    position_t position;
    int64_t finished_step; /* the highest that any of these ranks has begun and then left */
    uint64_t dropped;      /* values, so far */
    uint64_t idle;         /* none of these ranks should be waited for */
} progress_t;

/* The appends write a whole frame or nothing, and say which. */
bool frame_append(buffer_t *out, frame_type_t type, const void *payload, size_t size);
bool frame_append_name(buffer_t *out, const name_t *name);
bool frame_append_cells(buffer_t *out, frame_type_t type, const segment_head_t *head,
                        const cell_table_t *cells);

/* Reads the frame at *offset and moves past it. False if it is not all there yet. */
bool frame_next(const buffer_t *stream, size_t *offset, frame_t *frame);

segment_head_t segment_head(const frame_t *frame);

typedef struct segment_reader {
    const char *at, *end;
    int rank;
} segment_reader_t;

segment_reader_t segment_items(const frame_t *frame);
bool segment_next(segment_reader_t *reader, uint32_t *id, cell_t *cell);
void segment_skip_cells(segment_reader_t *reader);
/* Once the cells are past. The bytes still belong to the frame. */
bool segment_next_attachment(segment_reader_t *reader, attachment_t *attachment);
