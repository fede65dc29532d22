/* A program may restore again within a step, for tensors that it has only just made. That is right
 * before the step's update, and undoes the update if it comes after. The tensors' checksums tell
 * which it was. All of this is local, and under the mutexes of the origin and the state. */
#pragma once

#include "base/base.h"

typedef struct late_restore {
    bool is_open; /* it has yet to be judged */
    int64_t step; /* that it was in */
} late_restore_t;

/* Around any restore. The second is for one that has succeeded. */
train_status_t late_restore_begin(train_context_t *ctx);
train_status_t late_restore_end(train_context_t *ctx);
/* Once the program is past that step, this fails the attempt if the restore has cost it work. */
train_status_t late_restore_judge(train_context_t *ctx, int64_t next_step);
