#include "rank/signals.h"

#include <dlfcn.h>
#include <sys/syscall.h>

static shared_status_t *shared_status;
static pid_t owner;
static struct sigaction previous[NSIG];
static atomic_bool passing_on[NSIG];

static bool is_function(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

bool signal_would_have_killed(int signal_number)
{
    return previous[signal_number].sa_handler == SIG_DFL;
}

void signal_die(int signal_number)
{
    signal(signal_number, SIG_DFL);
    kill(getpid(), signal_number);
}

static void pass_on(int signal_number, siginfo_t *info, void *context)
{
    const struct sigaction *action = &previous[signal_number];
    /* The program's handler may in turn call the one that it replaced, which is ours. */
    if (!is_function(action) || atomic_exchange(&passing_on[signal_number], true))
        return;
    if (action->sa_flags & SA_SIGINFO)
        action->sa_sigaction(signal_number, info, context);
    else
        action->sa_handler(signal_number);
    atomic_store(&passing_on[signal_number], false);
}

/* Without a service thread, or on a second Ctrl-C, nothing else would end the process. */
static bool must_act_as_uncaught(int signal_number)
{
    int phase = atomic_load(&shared_status->phase);
    if (getpid() != owner || (signal_number == SIGINT && atomic_load(&shared_status->stop_signal)))
        return true;
    if (shared_status->supervised || phase == PHASE_RUNNING)
        return false;
    return signal_number != SIGUSR1 || phase == PHASE_FAILED_TO_START;
}

static void on_stop(int signal_number, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    if (signal_would_have_killed(signal_number) && must_act_as_uncaught(signal_number)) {
        signal_die(signal_number);
    } else if (getpid() == owner) {
        atomic_store(&shared_status->stop_unnoticed, !is_function(&previous[signal_number]));
        atomic_store(&shared_status->stop_signal, signal_number);
        condition_signal(&shared_status->wake_service);
        shared_status_notify(shared_status);
    }
    pass_on(signal_number, info, context);
    errno = saved_errno;
}

void signals_catch_stops(shared_status_t *shared)
{
    static const int numbers[] = {SIGTERM, SIGUSR1, SIGINT};
    if (!shared_status) {
        shared_status = shared;
        owner = getpid();
    }
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction current, ours = {.sa_flags = SA_RESTART};
        sigaction(numbers[i], NULL, &current);
        /* A program with a SIGINT handler has its own idea of Ctrl-C. */
        if (current.sa_sigaction == on_stop
            || (numbers[i] == SIGINT && current.sa_handler != SIG_DFL))
            continue;
        if (is_function(&current))
            ours = current;
        ours.sa_sigaction = on_stop;
        ours.sa_flags = (ours.sa_flags | SA_SIGINFO) & (int)~SA_RESETHAND;
        previous[numbers[i]] = current;
        sigaction(numbers[i], &ours, NULL);
    }
}

static void wait_for(atomic_bool *flag, double deadline)
{
    while (!atomic_load(flag) && clock_now() < deadline)
        clock_sleep(0.002);
}

static void on_crash(int signal_number, siginfo_t *info, void *context)
{
    (void)context;
    if (getpid() == owner) {
        double now = clock_now();
        int nobody = 0;
        if (atomic_compare_exchange_strong(&shared_status->crash_thread, &nobody,
                                           (int)syscall(SYS_gettid)))
            atomic_store(&shared_status->crash_signal, signal_number);
        condition_signal(&shared_status->wake_service);
        shared_status_notify(shared_status);
        if (atomic_load(&shared_status->phase) == PHASE_RUNNING)
            wait_for(&shared_status->drained, now + CRASH_DRAIN_WAIT_S);
        if (shared_status->wrapper)
            wait_for(&shared_status->crash_examined, now + CRASH_EXAMINE_WAIT_S);
    }
    /* MPI's handler would only print a poorer backtrace. */
    if (atomic_load(&shared_status->crash_traced))
        signal(signal_number, SIG_DFL);
    else
        sigaction(signal_number, &previous[signal_number], NULL);
    /* A fault happens again by itself on return, which gives a core dump its true place. */
    if (info->si_code <= 0)
        raise(signal_number);
}

/* These libraries install handlers that print and die, unasked. */
static bool only_reports(const struct sigaction *action)
{
    static const char *const libraries[] = {"libopen-pal", "libucs",        "libgfortran",
                                            "libpsm",      "libinfinipath", "libmpi"};
    Dl_info place;
    void *address;
    memcpy(&address, &action->sa_handler, sizeof address);
    if (!dladdr(address, &place) || !place.dli_fname)
        return false;
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        if (text_starts_with(path_base_name(place.dli_fname), libraries[i]))
            return true;
    return false;
}

void signals_catch_crashes(shared_status_t *shared)
{
    static const int numbers[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    static char spare_stack[64 << 10]; /* for when the crash is an overflow of the real one */
    stack_t stack;
    shared_status = shared;
    if (sigaltstack(NULL, &stack) == 0 && stack.ss_flags & SS_DISABLE)
        sigaltstack(&(stack_t){.ss_sp = spare_stack, .ss_size = sizeof spare_stack}, NULL);

    struct sigaction ours = {.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction *current = &previous[numbers[i]];
        sigaction(numbers[i], NULL, current);
        if (current->sa_handler == SIG_DFL || (is_function(current) && only_reports(current)))
            sigaction(numbers[i], &ours, NULL);
    }
}
