/* trainrun's own exit statuses. Otherwise it gives that of the rank that failed first. */
#pragma once

enum {
    EXIT_USAGE = 2,
    EXIT_PREEMPTED = 75,
    EXIT_HUNG = 124,
    EXIT_NOT_EXECUTABLE = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128,
};
