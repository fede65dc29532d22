/* Ways to pause, hang, die and misbehave. */
#include "script.h"

#include <dlfcn.h>
#include <locale.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

VERB(pause_for)
{
    script_sleep(script_number(script, words[0]));
}

VERB(await_file)
{
    while (access(words[0], F_OK) != 0)
        script_sleep(0.005);
}

/* See tests/intruders/skipping_clock.c. */
VERB(skip)
{
    FILE *file = fopen("clock-skip", "a");
    if (!file || fprintf(file, "%*s", (int)script_number(script, words[0]), "") < 0 || fclose(file))
        abort();
}

VERB(touch)
{
    FILE *file = fopen(words[0], "w");
    if (file)
        fclose(file);
}

__attribute__((noinline)) VERB(spin_for_ever)
{
    for (volatile unsigned turns = 1;; turns++) {
    }
}

__attribute__((noinline)) VERB(write_to_nowhere)
{
    static int *volatile nowhere = (int *)8; /* NOLINT(performance-no-int-to-ptr) */
    *nowhere = 1;
}

__attribute__((noinline)) static int recurse(volatile const char *caller, int64_t depth)
{
    volatile char frame[1024] = {*caller};
    return depth < INT64_MAX / 2 ? recurse(frame, depth + 1) + frame[1] : 0;
}

VERB(overflow)
{
    recurse("", script->step);
}

VERB(call_abort)
{
    abort();
}

VERB(call_mpi_abort)
{
    MPI_Abort(MPI_COMM_WORLD, (int)script_number(script, words[0]));
}

VERB(raise_signal)
{
    kill(getpid(), (int)script_number(script, words[0]));
}

VERB(call_exit)
{
    exit((int)script_number(script, words[0]));
}

VERB(vanish)
{
    _exit(0);
}

VERB(eat_memory)
{
    static void *volatile eaten;
    for (int megabytes = (int)script_number(script, words[0]); megabytes > 0; megabytes--) {
        void **block = malloc(1 << 20);
        if (block)
            *(void **)memset(block, 1, 1 << 20) = eaten;
        eaten = block;
        script_sleep(0.002);
    }
}

VERB(print_peak_memory)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("peak %ld\n", usage.ru_maxrss / 1024);
}

static void say_handled(int signal_number)
{
    (void)signal_number;
    if (write(STDOUT_FILENO, "own handler\n", 12) < 0)
        _exit(1);
}

static void exit_well(int signal_number)
{
    (void)signal_number;
    exit(0); /* NOLINT(bugprone-signal-handler,cert-sig30-c) */
}

static void finalize_and_exit(int signal_number)
{
    train_finalize(); /* NOLINT(bugprone-signal-handler,cert-sig30-c) */
    exit_well(signal_number);
}

static void raise_again(int signal_number)
{
    say_handled(signal_number);
    raise(signal_number);
}

/* handle SIGNAL [HOW] */
VERB(handle)
{
    const char *how = words[1] ? words[1] : "";
    struct sigaction action = {.sa_handler = !strcmp(how, "exit")       ? exit_well
                                             : !strcmp(how, "finalize") ? finalize_and_exit
                                             : !strcmp(how, "reraise")  ? raise_again
                                                                        : say_handled};
    if (!strcmp(how, "reraise") || !strcmp(how, "once"))
        action.sa_flags = (int)SA_RESETHAND;
    sigaction((int)script_number(script, words[0]), &action, NULL);
}

VERB(print_disposition)
{
    struct sigaction action;
    Dl_info place = {0};
    void *address;
    sigaction((int)script_number(script, words[0]), NULL, &action);
    memcpy(&address, &action.sa_handler, sizeof address);
    bool is_ours = dladdr(address, &place) && strstr(place.dli_fname, "libtrain.so");
    printf("signal %s: %s\n", words[0],
           action.sa_handler == SIG_IGN ? "ignored"
           : is_ours                    ? "libtrain's"
                                        : "left alone");
}

VERB(print_lines)
{
    static int64_t printed;
    FILE *stream = words[1] ? stderr : stdout;
    for (int count = (int)script_number(script, words[0]); count > 0; count--)
        fprintf(stream, "%d %0997lld\n", script->rank, (long long)printed++);
}

VERB(fork_and_exit)
{
    int status;
    pid_t child = fork();
    if (child == 0)
        exit(train_log(script->ctx, "from_child", 1) == TRAIN_ERR_STATE ? 0 : 1);
    waitpid(child, &status, 0);
    printf("child %d\n", status);
}

VERB(change_directory)
{
    if (chdir(words[0]) != 0)
        exit(1);
}

VERB(use_locale)
{
    setlocale(LC_ALL, "");
    printf("half is %.1f\n", 0.5);
}

const verb_t mishap_verbs[] = {
    {"sleep", pause_for, true},
    {"await", await_file, true},
    {"touch", touch, true},
    {"skip", skip, true},
    {"spin", spin_for_ever, true},
    {"crash", write_to_nowhere, true},
    {"overflow", overflow, true},
    {"abort", call_abort, true},
    {"mpi_abort", call_mpi_abort, true},
    {"raise", raise_signal, true},
    {"exit", call_exit, true},
    {"vanish", vanish, true},
    {"eat", eat_memory, true},
    {"peak", print_peak_memory, true},
    {"handle", handle, true},
    {"disposition", print_disposition, true},
    {"chatter", print_lines, true},
    {"fork", fork_and_exit, false},
    {"cd", change_directory, true},
    {"locale", use_locale, true},
    {0},
};
