/* One thread's buffer. That thread alone writes records, and the collector alone reads them. */
#pragma once

#include "aggregate/frames.h"

enum {
    RING_RECORDS = 1 << 15,
    RING_GUESSES = 256,
    CACHE_LINE = 64,
    RECORDS_PER_CALL = 3, /* a position, a weight or own step, and a value */
    RECORDS_PREFETCHED = 32,
};

typedef enum record_kind {
    RECORD_VALUE,      /* number: a name's id */
    RECORD_POSITION,   /* number: the part. For the records that follow */
    RECORD_WEIGHT,     /* for the next value */
    RECORD_OWN_STEP,   /* for the next value: it is on another axis */
    RECORD_REDUCTION,  /* number: a name's id; integer: the reduction */
    RECORD_ATTACHMENT, /* number: a name's id. The collector frees it */
} record_kind_t;

typedef struct ring_attachment {
    attachment_kind_t kind;
    size_t size;
    char bytes[];
} ring_attachment_t;

enum {
    RECORD_NUMBER_BITS = 28,
    RECORD_NUMBER_MAX = (1 << RECORD_NUMBER_BITS) - 1
};

typedef struct record {
    uint32_t tag;     /* the kind, above the number */
    uint32_t time_ms; /* of a position: the low bits of clock_now_ms */
    union {
        double value;
        int64_t integer;
        ring_attachment_t *attachment;
    };
} record_t;

static inline uint32_t record_tag(record_kind_t kind, uint32_t number)
{
    return (uint32_t)kind << RECORD_NUMBER_BITS | number;
}

static inline record_kind_t record_kind(const record_t *record)
{
    return record->tag >> RECORD_NUMBER_BITS;
}

static inline uint32_t record_number(const record_t *record)
{
    return record->tag & RECORD_NUMBER_MAX;
}

typedef struct ring {
    /* The writing thread's. Counts only grow; they wrap when used as an index. */
    _Atomic uint64_t written;
    uint64_t limit; /* how far it last saw that it may write */
    position_t position;
    uint32_t previous_id;
    uint32_t axis_values; /* at this position */
    /* By the previous name's id: programs log in the same order every step. */
    struct guess {
        const char *constant; /* the program's own string, if that cannot change */
        const name_t *name;
        uint32_t id;
    } guesses[RING_GUESSES];

    /* The collector's. */
    _Atomic uint64_t read;
    uint64_t readable;
    position_t read_position;
    int64_t read_time_ms;
    struct ring *next_busy;
    /* For reading ahead, without taking the records. */
    struct ring_look {
        uint64_t next, end;
        position_t position;
    } look;
    char apart_from_records[CACHE_LINE];

    struct ring *next;
    atomic_bool taken; /* by a live thread; otherwise the next new thread gets it */
    record_t records[RING_RECORDS];
} ring_t;

static inline struct guess *ring_guess(ring_t *ring)
{
    return &ring->guesses[ring->previous_id % RING_GUESSES];
}

/* Writes a record at `next` if the position is a new one. Returns where the next record goes. */
static inline uint64_t ring_note_position(ring_t *ring, uint64_t next, position_t position)
{
    if (!position_before(ring->position, position))
        return next;
    ring->position = position;
    ring->axis_values = 0;
    ring->records[next % RING_RECORDS] =
        (record_t){.tag = record_tag(RECORD_POSITION, (uint32_t)position.part),
                   .time_ms = (uint32_t)clock_now_ms(),
                   .integer = position.step};
    return next + 1;
}
