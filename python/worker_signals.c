#include "worker_signals.h"

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static pid_t rank_pid;
static char rank_program[32]; /* unlike its id, this goes as soon as the rank ends */
static struct {
    struct sigaction previous;
    pid_t owner; /* a forked child has the handler, but not the timer */
    timer_t again;
} signals[NSIG];

/* By a timer, since a fork server's workers are not the rank's children, and are not told. */
static bool put_off(int signal_number, const siginfo_t *info)
{
    static const struct itimerspec soon = {.it_value.tv_nsec = 200000000};
    bool is_again = info->si_code == SI_TIMER;
    if (signals[signal_number].owner != getpid()
        || (!is_again
            && (info->si_pid == rank_pid || info->si_pid == getpid() || info->si_pid == getppid())))
        return false;
    if (access(rank_program, F_OK) == 0 || errno != ENOENT)
        return timer_settime(signals[signal_number].again, 0, &soon, NULL) == 0;
    if (is_again)
        raise(SIGKILL);
    return false;
}

static void on_signal(int signal_number, siginfo_t *info, void *context)
{
    int earlier_errno = errno;
    bool is_put_off = put_off(signal_number, info);
    errno = earlier_errno;
    if (is_put_off)
        return;
    const struct sigaction *action = &signals[signal_number].previous;
    if (action->sa_handler == SIG_DFL) {
        signal(signal_number, SIG_DFL);
        raise(signal_number);
    } else if (action->sa_flags & SA_SIGINFO) {
        action->sa_sigaction(signal_number, info, context);
    } else {
        action->sa_handler(signal_number);
    }
}

void worker_leave_signal_to(pid_t rank, int signal_number)
{
    struct sigaction current,
        ours = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    struct sigevent again = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal_number};
    if (sigaction(signal_number, NULL, &current) != 0 || current.sa_handler == SIG_IGN
        || (signals[signal_number].owner != getpid()
            && timer_create(CLOCK_MONOTONIC, &again, &signals[signal_number].again) != 0))
        return;
    rank_pid = rank;
    snprintf(rank_program, sizeof rank_program, "/proc/%d/exe", (int)rank);
    signals[signal_number].owner = getpid();
    if (current.sa_sigaction != on_signal)
        signals[signal_number].previous = current;
    sigaction(signal_number, &ours, NULL);
}
