/* The lock of a trial directory. Each holder has a file of its own, named for its process, and
 * touches it every second. So no file system feature is needed, and a dead holder needs no help. */
#pragma once

#include "base/base.h"

typedef struct lock lock_t;

/* Holders with the same `job` (eight hex digits) share the lock: trainrun and its rank 0 take turns
 * by themselves. TRAIN_ERR_BUSY if another job is alive. Takes up to 10 s if another host's was. */
train_status_t lock_acquire(const char *directory, const char *job, lock_t **lock);
void lock_release(lock_t *lock);
/* Takes it from the job's other holders, which may live on where nobody can end them. */
void lock_take_from_own_job(const lock_t *lock);

/* Looks now whether the lock is still held, as happens every second. If its file has gone and no
 * other job has had the trial since, it is taken again. If the directory has been moved, that
 * leaves a link at its old path until the last holder lets go. */
void lock_confirm(lock_t *lock);
/* True for as long as the directory cannot be reached; and for good once it has been removed, or
 * another job has taken this one for dead. The third goes on from the directory's path. */
bool lock_was_lost(lock_t *lock);
bool lock_is_lost_for_good(const lock_t *lock);
const char *lock_describe_loss(const lock_t *lock);

const char *lock_job(const lock_t *lock);

/* Does any holder seem to be alive? Never waits. */
bool lock_is_held(const char *directory);
/* Is a file of that job's there? That tells the directory from any other with the same path. */
bool lock_is_held_by(const char *directory, const char *job);
