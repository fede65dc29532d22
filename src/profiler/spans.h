/* The training threads' side of the profiler. The public calls are declared in train.h. */
#pragma once

#include "profiler/threads.h"

void span_mark_step(int64_t step);

/* The id of the name of the calling thread's innermost span, or 0. */
static inline uint32_t span_innermost_name(void)
{
    const span_stack_t *stack = span_thread ? span_thread->stack : NULL;
    uint32_t depth = stack ? atomic_load_explicit(&stack->depth, memory_order_relaxed) : 0;
    return depth ? atomic_load_explicit(&stack->entries[MIN(depth, SPAN_DEPTH_MAX) - 1],
                                        memory_order_relaxed)
                       % SPAN_NAMES_MAX
                 : 0;
}

/* Has libtrain_mpi report MPI calls, if the process has it. */
void spans_attach_to_mpi(void);

/* Waits are timed only between these two, which may overlap and are for one thread at a time. */
typedef struct wait_watch {
    uint64_t ticks;
    uint64_t waited[SPAN_TABLE_STACKS][WAIT_KINDS]; /* by thread */
} wait_watch_t;

void wait_watch_begin(wait_watch_t *watch);
void wait_watch_end(void);
/* In ticks; 0 while nobody watches. */
uint64_t waits_watched_since(void);
/* For each kind of wait, its share of the time since the last call, in the thread that has most. */
void wait_watch_read(wait_watch_t *watch, double shares[WAIT_KINDS]);

/* False if the rank may be waiting for others in calls that no span covers. */
bool spans_see_communication(void);
