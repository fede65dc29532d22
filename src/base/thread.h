/* The library's own threads, and how they wait. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <train/train.h>

/* Starts every name that thread_start gives, so that a stack report can leave those threads out. */
#define THREAD_NAME_PREFIX "libtrain-"

/* The thread takes none of the program's signals. `name` has at most six letters. */
train_status_t thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *data);

/* From now on, this thread does not interrupt the one that wakes it. It still gets its share. */
void thread_run_behind(void);
/* For one that touches the program's memory or runs its code. A fault that is blocked kills the
 * process with no handler run. */
void thread_take_faults(void);

/* Read the count, test what you wait for, then wait with that count: a signal in between is not
 * lost. Unlike pthread's, this condition works in a signal handler, and in shared memory. */
typedef struct condition {
    atomic_uint signals;
} condition_t;

static inline unsigned condition_count(condition_t *condition)
{
    return atomic_load(&condition->signals);
}

void condition_signal(condition_t *condition);
void condition_wait(condition_t *condition, unsigned count, double timeout_s);

/* A thread that runs until it is told to stop. Start it zeroed. */
typedef struct worker {
    pthread_t thread;
    atomic_bool is_running;
    condition_t stop;
} worker_t;

train_status_t worker_start(worker_t *worker, const char *name, void *(*run)(void *), void *data);
/* For the thread itself. Returns false, at once, when it is to stop. */
bool worker_sleep(worker_t *worker, double seconds);
/* Tells it to stop, and waits up to `longest_s` for that. It need not have been started. */
void worker_stop(worker_t *worker, double longest_s);

/* Decides whether to go on waiting for another thread. Start it zeroed, and pass a count that grows
 * while there is progress. */
typedef struct stall_watch {
    uint64_t progress;
    double since;
} stall_watch_t;

bool stall_watch_expired(stall_watch_t *watch, uint64_t progress, double limit_s);
