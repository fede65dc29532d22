/* The process's one recording: who owns it, and when it starts and ends. For any thread. */
#pragma once

#include "profiler/threads.h"
#include <train/profiler.h>

enum {
    DEFAULT_TRACE_BYTES = 16 << 20,
    LEAST_TRACE_BYTES = sizeof(chunk_t),
    MOST_TRACE_BYTES = 1 << 30,
    DEFAULT_TRACE_LEVEL = 2,
};

/* Who may end a recording and take it. A request from outside uses its own id. */
enum {
    OWNER_NOBODY,
    OWNER_PROGRAM,
    OWNER_PLAN,
    FIRST_REQUEST_ID
};

typedef struct trace_setup {
    uint64_t buffer_bytes;
    int32_t level;
    int32_t with_input;
} trace_setup_t;

/* TRAIN_ERR_BUSY until the recording before has been taken or discarded. */
train_status_t tracer_start(uint32_t owner, const trace_setup_t *setup);
/* OWNER_PLAN starts by itself, in the first of these steps, and stops after the last. */
void tracer_plan(const trace_setup_t *setup, int64_t first_step, int64_t last_step);

/* These do nothing for another owner's. */
void tracer_stop(uint32_t owner, bool between_steps);
void tracer_stop_after(uint32_t owner, int64_t last_step);
/* Of a stopped recording. It is gone afterwards, unless memory ran out. */
void tracer_take(uint32_t owner, buffer_t *recording);
void tracer_discard(uint32_t owner);

typedef struct tracer_status {
    uint32_t owner;
    uint32_t serial; /* it tells one recording from the next */
    bool stopped;
    bool plan_is_pending;
} tracer_status_t;

tracer_status_t tracer_status(void);

/* What training threads read without a lock. */
typedef struct tracer_switches {
    _Atomic uint32_t state; /* while recording: the serial, above the bits of span_is_accepted */
    _Atomic int64_t first_step_of_interest;
} tracer_switches_t;

extern tracer_switches_t tracer_switches;

/* For the calling thread, which has seen `state`: room for that many words, or NULL. */
uint64_t *tracer_make_room(span_thread_t *thread, uint32_t state, size_t words, bool is_event);

/* Returns true if it started or stopped a recording. */
bool tracer_step(int64_t step);

static inline bool tracer_wants_step(int64_t step)
{
    return step
           >= atomic_load_explicit(&tracer_switches.first_step_of_interest, memory_order_relaxed);
}

/* The public options of a trace. */

/* Checks them, and fills in the defaults. `given` may be NULL. */
train_status_t options_read(const train_profiler_options_t *given,
                            train_profiler_options_t *options);

static inline trace_setup_t options_to_setup(const train_profiler_options_t *options)
{
    return (trace_setup_t){options->buffer_bytes, options->host_tracer_level, true};
}
