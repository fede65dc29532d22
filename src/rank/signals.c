#include "rank/signals.h"

#include <dlfcn.h>
#include <sys/syscall.h>
#include <unwind.h>

static shared_status_t *shared_status;
static pid_t owner;
static bool has_no_handlers;
static struct sigaction previous[NSIG];
static atomic_bool passing_on[NSIG];
static atomic_bool has_run[NSIG];  /* the program's handler */
static atomic_bool is_reset[NSIG]; /* that was for one use, and the signal has come again */
static atomic_int exit_status_from_handler = -1;

static const int stop_signals[] = {SIGTERM, SIGUSR1, SIGINT};

static void on_stop(int signal_number, siginfo_t *info, void *context);

static bool is_function(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

bool signal_would_have_killed(int signal_number)
{
    struct sigaction current;
    sigaction(signal_number, NULL, &current);
    if (current.sa_sigaction != on_stop)
        return current.sa_handler == SIG_DFL && !atomic_load(&has_run[signal_number]);
    return previous[signal_number].sa_handler == SIG_DFL || atomic_load(&is_reset[signal_number]);
}

void signal_die(int signal_number)
{
    signal(signal_number, SIG_DFL);
    kill(getpid(), signal_number);
}

static void wait_for(atomic_bool *flag, double deadline)
{
    while (!atomic_load(flag) && clock_now() < deadline)
        clock_sleep(0.002);
}

static _Unwind_Reason_Code find_signal_frame(struct _Unwind_Context *frame, void *found)
{
    int was_interrupted = 0;
    _Unwind_GetIPInfo(frame, &was_interrupted);
    *(bool *)found = was_interrupted;
    return was_interrupted ? _URC_END_OF_STACK : _URC_NO_REASON;
}

bool signals_in_handler(void)
{
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        if (atomic_load(&passing_on[stop_signals[i]]) && sigismember(&blocked, stop_signals[i]))
            return true;
    /* Only the stack shows a handler that ours did not call. */
    bool found = false;
    _Unwind_Backtrace(find_signal_frame, &found);
    return found;
}

void signals_end_from_handler(int exit_status)
{
    int none = 0;
    if (exit_status == 0) {
        /* The program did not get to its end, whatever it says. */
        atomic_compare_exchange_strong(&shared_status->stop_reason, &none, TRAIN_STOP_SIGNAL);
        none = 0;
        atomic_compare_exchange_strong(&shared_status->stop_signal, &none, SIGTERM);
    }
    atomic_store(&exit_status_from_handler, exit_status);
    condition_signal(&shared_status->wake_service);
    wait_for(&shared_status->drained, clock_now() + HANDLER_DRAIN_WAIT_S);
}

int signals_exit_status_from_handler(void)
{
    return atomic_load(&exit_status_from_handler);
}

static void pass_on(int signal_number, siginfo_t *info, void *context)
{
    const struct sigaction *action = &previous[signal_number];
    /* The program's handler may in turn call the one that it replaced, which is ours. */
    if (!is_function(action) || atomic_load(&is_reset[signal_number])
        || atomic_exchange(&passing_on[signal_number], true))
        return;
    atomic_store(&has_run[signal_number], true);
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
    const struct sigaction *own = &previous[signal_number];
    /* Ours stays in place when a handler for one use is spent, since a scheduler and a wrapper may
     * both send the signal, and the second must not end a save. */
    bool is_spent = own->sa_flags & (int)SA_RESETHAND && atomic_load(&has_run[signal_number]);
    if (is_spent)
        atomic_store(&is_reset[signal_number], true);
    if (is_spent && info && info->si_code <= 0 && info->si_pid == getpid()) {
        /* The handler has raised it again, in order to die of it. */
        if (getpid() == owner && atomic_load(&shared_status->phase) == PHASE_RUNNING)
            signals_end_from_handler(128 + signal_number);
        signal_die(signal_number);
    } else if ((is_spent || own->sa_handler == SIG_DFL) && must_act_as_uncaught(signal_number)) {
        signal_die(signal_number);
    } else if (getpid() == owner) {
        atomic_store(&shared_status->stop_unnoticed, !is_function(own));
        atomic_store(&shared_status->stop_signal, signal_number);
        condition_signal(&shared_status->wake_service);
        shared_status_notify(shared_status);
    }
    pass_on(signal_number, info, context);
    errno = saved_errno;
}

void signals_allow_handlers(shared_status_t *shared, bool wanted)
{
    if (!shared_status) {
        shared_status = shared;
        owner = getpid();
    }
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    has_no_handlers = !wanted;
    atomic_store(&shared->stops_unguarded, !wanted && !sigismember(&blocked, SIGTERM));
    for (size_t i = 0; i < COUNT_OF(stop_signals) && !wanted; i++) {
        struct sigaction current;
        if (sigaction(stop_signals[i], NULL, &current) == 0 && current.sa_sigaction == on_stop)
            sigaction(stop_signals[i], &previous[stop_signals[i]], NULL);
    }
}

void signals_catch_stops(void)
{
    if (has_no_handlers)
        return;
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        int number = stop_signals[i];
        struct sigaction current, ours = {.sa_flags = SA_RESTART};
        sigaction(number, NULL, &current);
        /* A program that handles or ignores SIGINT has its own idea of Ctrl-C. */
        if (current.sa_sigaction == on_stop || (number == SIGINT && current.sa_handler != SIG_DFL))
            continue;
        if (is_function(&current))
            ours = current;
        ours.sa_sigaction = on_stop;
        ours.sa_flags = (ours.sa_flags | SA_SIGINFO) & (int)~SA_RESETHAND;
        previous[number] = current;
        atomic_store(&has_run[number], false);
        atomic_store(&is_reset[number], false);
        sigaction(number, &ours, NULL);
    }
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

void signals_catch_crashes(void)
{
    static const int numbers[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    static char spare_stack[64 << 10]; /* for when the crash is an overflow of the real one */
    stack_t stack;
    if (has_no_handlers)
        return;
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
