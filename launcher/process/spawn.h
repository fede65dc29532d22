/* Starting other processes. */
#pragma once

#include "base/base.h"

enum {
    SPAWN_NEW_SESSION = -1
};

typedef struct spawn {
    char *const *command;
    char *const *variables; /* NAME=VALUE is added to ours, and NAME taken away; may be NULL */
    int streams[3];         /* stdin, stdout and stderr */
    pid_t group;            /* the process group to join, or SPAWN_NEW_SESSION */
    int orphan_signal;      /* what it gets when this process dies */
    bool takes_orders;      /* we send it SIGINT and SIGQUIT, so it must not ignore them */
} spawn_t;

/* Returns its id; or -1, with errno and the error text set, if it cannot run. */
pid_t spawn(const spawn_t *request);

/* What a shell would exit with for that errno. */
int exit_status_for_errno(int error);
/* As a shell gives it: the status, or 128 plus the signal. */
int exit_status_of_child(int wait_status);

/* Looks a program up as exec would. On failure, sets errno and the error text. */
train_status_t program_find(const char *name, path_t *path);

/* Runs a short command, and appends its stdout and stderr to `output`. */
bool command_output(char *const *command, double timeout_s, buffer_t *output);

/* Blocks these signals, and returns a descriptor from which signals_next reads them (0: none). One
 * that a terminal sends is left out if it is being ignored, as under nohup or a script's "&". */
int signals_open(const int *numbers, size_t count);
/* The same for a trainrun that starts others: SIGCHLD, SIGTSTP and all that ask for a stop. */
int signals_open_for_supervising(void);
bool signal_asks_for_stop(int signal_number);
bool signal_is_ignored(int signal_number);
int signals_next(int descriptor);

/* Ignores a reader that has gone. */
void write_fully(int descriptor, const void *data, size_t size);

/* trainrun's own exit statuses. Otherwise it gives that of the rank that failed first. */
enum {
    EXIT_USAGE = 2,
    EXIT_UNAVAILABLE = 69, /* a host was lost, or the starter failed */
    EXIT_PREEMPTED = 75,
    EXIT_HUNG = 124,
    EXIT_NOT_EXECUTABLE = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128,
};
