#include "base/thread.h"

#include "base/clock.h"
#include "base/error.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <math.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

const clock_hooks_t *clock_hooks;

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

void thread_run_behind(void)
{
    pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){0});
}

void thread_take_faults(void)
{
    sigset_t faults;
    sigemptyset(&faults);
    for (const int *fault = (const int[]){SIGSEGV, SIGBUS, SIGFPE, SIGILL, 0}; *fault; fault++)
        sigaddset(&faults, *fault);
    pthread_sigmask(SIG_UNBLOCK, &faults, NULL);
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
    if (!clock_hooks)
        syscall(SYS_futex, &condition->signals, FUTEX_WAIT, count, &timeout, NULL, 0);
    else if (condition_count(condition) == count)
        clock_hooks->wait(timeout_s);
    errno = saved_errno;
}

train_status_t worker_start(worker_t *worker, const char *name, void *(*run)(void *), void *data)
{
    TRY(thread_start(&worker->thread, name, run, data));
    atomic_store(&worker->is_running, true);
    return TRAIN_OK;
}

bool worker_sleep(worker_t *worker, double seconds)
{
    for (double until = clock_now() + seconds; !condition_count(&worker->stop) && seconds > 0;
         seconds = until - clock_now())
        condition_wait(&worker->stop, 0, seconds);
    return !condition_count(&worker->stop);
}

void worker_stop(worker_t *worker, double longest_s)
{
    condition_signal(&worker->stop);
    if (!atomic_exchange(&worker->is_running, false))
        return;
    struct timespec deadline = clock_interval(clock_seconds(CLOCK_REALTIME) + fmin(longest_s, 1e9));
    if (pthread_timedjoin_np(worker->thread, NULL, &deadline) != 0)
        pthread_detach(worker->thread);
}

bool stall_watch_expired(stall_watch_t *watch, uint64_t progress, double limit_s)
{
    if (watch->since == 0 || watch->progress != progress)
        *watch = (stall_watch_t){progress, clock_now()};
    return clock_now() - watch->since >= limit_s;
}
