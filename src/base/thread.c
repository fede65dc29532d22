#include "base/thread.h"

#include "base/clock.h"
#include "base/error.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

train_status_t thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *data)
{
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int error = pthread_create(thread, NULL, run, data);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (error)
        return FAIL(TRAIN_ERR_MEMORY, "cannot start a thread: %s", strerror(error));

    char full_name[16];
    snprintf(full_name, sizeof full_name, THREAD_NAME_PREFIX "%s", name);
    pthread_setname_np(*thread, full_name);
    return TRAIN_OK;
}

void condition_signal(condition_t *condition)
{
    int saved_errno = errno;
    atomic_fetch_add(&condition->signals, 1);
    syscall(SYS_futex, &condition->signals, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
    errno = saved_errno;
}

void condition_wait(condition_t *condition, unsigned count, double timeout_s)
{
    int saved_errno = errno;
    struct timespec timeout = clock_interval(timeout_s > 0 ? timeout_s : 0);
    syscall(SYS_futex, &condition->signals, FUTEX_WAIT, count, &timeout, NULL, 0);
    errno = saved_errno;
}

static void *remind(void *data)
{
    reminder_t *reminder = data;
    double deadline = clock_now() + reminder->delay_s;
    while (!condition_count(&reminder->ended) && clock_now() < deadline)
        condition_wait(&reminder->ended, 0, deadline - clock_now());
    if (!condition_count(&reminder->ended))
        say("%s", reminder->message);
    return NULL;
}

void reminder_begin(reminder_t *reminder, double delay_s, const char *message)
{
    *reminder = (reminder_t){.delay_s = delay_s, .message = message};
    reminder->running = thread_start(&reminder->thread, "remind", remind, reminder) == TRAIN_OK;
}

void reminder_end(reminder_t *reminder)
{
    condition_signal(&reminder->ended);
    if (reminder->running)
        pthread_join(reminder->thread, NULL);
}
