/* Who holds a trial's lock, as its file's name tells, and whether that process is alive. */
#pragma once

#include "base/base.h"

typedef struct holder {
    path_t path;
    uint64_t job, start_ticks;
    int pid;
    bool is_local;    /* its process id means something here */
    const char *host; /* it points into the name */
} holder_t;

path_t holder_own_name(const char *job);
holder_t holder_from_name(const char *directory, const char *name);

/* For a local one. */
bool holder_is_running(const holder_t *holder);
/* Does any seem to be, without waiting? `but_job` may be NULL. */
bool holder_any_alive(const char *directory, const char *but_job);
/* Watches it for as long as it takes to be sure. */
bool holder_outlives_wait(const holder_t *holder);
