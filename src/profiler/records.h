/* How threads store what they record: words of 64 bits, in chunks that they take from one pool. It
 * never leaves the job, so it has no version and uses the machine's own byte order. */
#pragma once

#include "profiler/span_table.h"
#include "profiler/ticks.h"

/* A record's first word has the time, the type and a name's id. It is never zero, and is stored
 * last, so a reader takes a chunk's records up to the first zero. */
typedef enum span_record {
    /* 0 to 2 begin a span of that train_span_kind_t. */
    SPAN_END = 3,
    SPAN_INSTANT,
    SPAN_CUT, /* the pool is used up: the thread's later events are dropped */
    /* A word with the value follows these. */
    SPAN_COUNTER,
    SPAN_STEP,
    SPAN_ARG_INT,
    SPAN_ARG_DOUBLE,
    SPAN_ARG_TEXT, /* its value counts the words that follow it, which hold a C string */
} span_record_t;

enum {
    CODE_BITS = SPAN_NAME_BITS + 4,
    CODE_MASK = (1 << CODE_BITS) - 1,
    /* Without its lowest bits, the time wraps only after four days at 3 GHz. */
    TICKS_SHIFT = CODE_BITS - 4,
    CHUNK_WORDS = 509,
};

static inline uint32_t span_code(span_record_t type, uint32_t name)
{
    return (uint32_t)type << SPAN_NAME_BITS | name;
}

/* From an entry of a span_stack_t. */
static inline uint32_t span_code_to_begin(uint32_t entry)
{
    return entry % (4 * SPAN_NAMES_MAX);
}

static inline uint64_t span_word(uint64_t ticks, uint32_t code)
{
    return (ticks << TICKS_SHIFT & ~(uint64_t)CODE_MASK) | code;
}

/* How many words the record takes that starts with these two. */
static inline size_t span_record_words(uint64_t first, uint64_t second)
{
    uint64_t type = (first & CODE_MASK) >> SPAN_NAME_BITS;
    return type < SPAN_COUNTER ? 1 : type == SPAN_ARG_TEXT ? 2 + second : 2;
}

typedef struct chunk_head {
    uint32_t line; /* the same in all of a thread's chunks */
    uint32_t thread_id;
    char thread_name[16];
} chunk_head_t;

typedef struct chunk {
    chunk_head_t head;
    uint64_t words[CHUNK_WORDS]; /* in the pool, a record's first is accessed atomically */
} chunk_t;

/* A finished recording is this, its chunks, and then its names in order, each with a terminator. */
typedef struct recording_head {
    anchor_t began, ended;
    uint64_t filled_ticks; /* when the pool ran out, or 0 */
    uint64_t dropped;
    int64_t clock_error_ns;
    uint32_t chunk_count, last_name;
    bool ends_between_steps; /* else its last step is unfinished */
    char host[72];
} recording_head_t;
