#include "worker_signals.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

static pid_t rank_pid;
static struct sigaction previous[NSIG];

static void on_signal(int signal_number, siginfo_t *info, void *context)
{
    if (getppid() == rank_pid && info->si_pid != rank_pid && info->si_pid != getpid()) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        return;
    }
    const struct sigaction *action = &previous[signal_number];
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
    if (sigaction(signal_number, NULL, &current) != 0 || current.sa_sigaction == on_signal
        || current.sa_handler == SIG_IGN)
        return;
    rank_pid = rank;
    previous[signal_number] = current;
    sigaction(signal_number, &ours, NULL);
}
