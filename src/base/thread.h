/* The library's own threads, and how they wait. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <train/train.h>

/* Starts every name that thread_start gives, so that a stack report can leave those threads out. */
#define THREAD_NAME_PREFIX "libtrain-"

/* The thread takes none of the program's signals. `name` has at most six letters. */
train_status_t thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *data);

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

/* Prints `message` if reminder_end has not been called within `delay_s`. */
typedef struct reminder {
    pthread_t thread;
    condition_t ended;
    bool running;
    double delay_s;
    const char *message;
} reminder_t;

void reminder_begin(reminder_t *reminder, double delay_s, const char *message);
void reminder_end(reminder_t *reminder);
