/* Deletes in the background, since a parallel file system may take minutes over a checkpoint. What
 * is thrown away is first renamed, so it is no checkpoint from then on, and what a kill leaves of
 * it is found again by its name. */
#pragma once

#include "base/base.h"

/* Start it zeroed, but for the first two. Any thread may use it. */
typedef struct trash {
    bool (*is_paused)(void *data); /* or NULL. It is asked before each file */
    void *data;

    pthread_mutex_t mutex;
    strings_t paths;
    atomic_bool is_working;
    condition_t changed;
    worker_t thread;
} trash_t;

/* Nothing there is no failure. A checkpoint that has just been given a hold stays. */
train_status_t trash_add(trash_t *trash, const char *path);
/* Takes on all that earlier jobs have left behind in a trial. For the holder of its lock. */
void trash_add_leftovers(trash_t *trash, const char *trial_dir);
/* Deletes all of a trial's trash now, whoever threw it away, for a save that needs the room. */
void trash_empty_now(const char *trial_dir);

bool trash_is_busy(trash_t *trash);
/* Waits until it is empty or paused. */
void trash_await(trash_t *trash);
/* What is left stays for the trial's next job. */
void trash_stop(trash_t *trash);
