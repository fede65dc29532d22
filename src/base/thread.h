/* The library's own threads, and how they wait. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <train/train.h>

/* Starts every name that thread_start gives, so that a stack report can leave those threads out. */
#define THREAD_NAME_PREFIX "libtrain-"

/* The thread takes none of the program's signals. `name` has at most six letters. */
train_status_t thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *data);

/* Read the count, test the condition, then wait with that count: a ring in between is not lost.
 * A bell works in a signal handler, and between processes that share its page. */
typedef struct bell {
    atomic_uint rings;
} bell_t;

static inline unsigned bell_count(bell_t *bell)
{
    return atomic_load(&bell->rings);
}

void bell_ring(bell_t *bell);
void bell_wait(bell_t *bell, unsigned count, double timeout_s);

/* Prints `message` if reminder_end has not been called within `delay_s`. */
typedef struct reminder {
    pthread_t thread;
    bell_t ended;
    bool running;
    double delay_s;
    const char *message;
} reminder_t;

void reminder_begin(reminder_t *reminder, double delay_s, const char *message);
void reminder_end(reminder_t *reminder);
