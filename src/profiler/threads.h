/* What each thread that uses spans has of its own. A thread that ends leaves it to the next. */
#pragma once

#include "profiler/records.h"

enum {
    NAME_CACHE_BITS = 6,
    WAIT_KINDS = 2,  /* by kind, less 1 */
    WAIT_UNTIMED = 1 /* for `began`, while nobody watches */
};

typedef struct span_thread {
    span_stack_t *stack;
    uint32_t joined;          /* the tracer's state, as of which the next two are valid */
    uint64_t *cursor, *limit; /* in its chunk */
    struct cached_name {
        const char *constant; /* the program's own string, if that cannot change */
        const char *text;     /* on the table */
        uint32_t id;
    } names[1 << NAME_CACHE_BITS]; /* by the address that the program passed */

    struct wait {
        uint32_t depth;
        _Atomic uint64_t began; /* 0 when it is not waiting */
        _Atomic uint64_t ticks; /* of finished waits, while somebody watched */
    } waits[WAIT_KINDS];

    /* The latest MPI_Test or the like, while somebody watches. */
    struct poll {
        uint64_t began, failed; /* ticks; the second is 0 if it found something */
        uint64_t waited;        /* the thread's total after it */
        int64_t step, wall_ns, cpu_ns;
    } poll;

    /* The rest changes only under threads_lock, but for the thread's own `cut`. */
    struct pool *pool; /* that it holds a reference to */
    bool cut;
    chunk_head_t identity;
    bool taken;
    struct span_thread *next;
    span_stack_t own_stack;
} span_thread_t;

/* This model of access is a single load, even in a shared library. */
extern _Thread_local span_thread_t *span_thread __attribute__((tls_model("initial-exec")));

/* Until the first, and in a forked child after the second, spans do nothing. */
void threads_open(span_table_t *table);
void threads_forget(void);
span_table_t *threads_span_table(void);

/* For a thread whose span_thread is NULL. NULL again if spans are off, or memory ran out. */
span_thread_t *thread_enter(void);
/* Notes the calling thread's id and its present name. */
void thread_identify(span_thread_t *thread);

/* The lock also guards the tracer. It returns the first of all threads, taken or not. */
span_thread_t *threads_lock(void);
void threads_unlock(void);
