/* Reads the stacks of a process that descends from this one, through ptrace. */
#pragma once

#include "base/base.h"

typedef struct stacks {
    buffer_t text;         /* a line for each frame; empty if ptrace is forbidden */
    char wait[48];         /* that some thread is in, as waits.h names it; or "" */
    char python_line[200]; /* where the program is, or "" */
} stacks_t;

/* Of `crashed_thread` alone, from where it crashed; or, if that is 0, of every thread of the
 * program's own. Each thread is stopped for a moment; several times if none is seen to wait, since
 * one that polls is in its wait only now and then. */
void stacks_read(pid_t process, pid_t crashed_thread, stacks_t *stacks);
