/* Has the syncs on one host take turns with a trial or a sweep. It writes nothing, and a job does
 * not see it. Syncs on different hosts find out about each other through the server. */
#pragma once

#include "base/base.h"

#include <sys/file.h>

/* A descriptor, or -1 where the file system has no such locks. */
typedef int turn_t;

/* TRAIN_ERR_BUSY if another sync has it. */
static inline train_status_t turn_take(const char *directory, turn_t *turn)
{
    *turn = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*turn >= 0 && flock(*turn, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return FAIL(TRAIN_ERR_BUSY, "another sync is sending %s", directory);
    return TRAIN_OK;
}

static inline void turn_end(const turn_t *turn)
{
    if (*turn >= 0)
        close(*turn);
}

#define turn_auto_t AUTO(turn_end) turn_t
