/* A hold keeps a checkpoint from retention. Each has an owner, and is a file that is named after
 * both, so any process on any host can place one, and none can release another's.
 *
 * The hold of --on-checkpoint is also its queue: see hook_queue.h. */
#pragma once

#include "base/base.h"

/* `checkpoint` is a path, and nothing is done for one that is no trial's checkpoint. `owner` is the
 * directory of the trial or the sweep that starts from it. The hold lapses by itself once that has
 * saved, has finished or has gone, so an owner that is killed or deleted needs no help. */
train_status_t hold_place(const char *checkpoint, const char *owner);
void hold_release(const char *checkpoint, const char *owner);
/* For an owner whose job is ending. */
void hold_release_if_lapsed(const char *checkpoint, const char *owner);

/* The user's own hold, which never lapses. */
train_status_t checkpoint_pin(const char *checkpoint);
train_status_t checkpoint_unpin(const char *checkpoint);
bool checkpoint_is_pinned(const char *checkpoint);

/* By anyone; and by a trial or a sweep. They clear away those of its holds that have lapsed. */
bool checkpoint_is_held(const char *trial_dir, const char *name);
bool checkpoint_is_borrowed(const char *trial_dir, const char *name);
