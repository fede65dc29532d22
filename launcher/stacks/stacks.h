/* Reads the stacks of a process that descends from this one, through ptrace. */
#pragma once

#include "base/base.h"

typedef struct stacks {
    buffer_t text;     /* a line for each frame; empty if ptrace is forbidden */
    char mpi_call[48]; /* that some thread is in, or "" */
} stacks_t;

/* Of `crashed_thread` alone, from where it crashed; or, if that is 0, of every thread of the
 * program's own. Each thread is stopped for a moment. */
void stacks_read(pid_t process, pid_t crashed_thread, stacks_t *stacks);
