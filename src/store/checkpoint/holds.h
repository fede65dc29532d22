/* A checkpoint is held from its commit until trainrun has run --on-checkpoint for it.
 *
 * The two may be on different hosts, so a hold is an empty file in the trial. Rank 0 renames the
 * file where it would have deleted the checkpoint, and trainrun removes it after the hook. Only one
 * of those can succeed, and whoever comes second deletes the checkpoint. */
#pragma once

#include "base/base.h"

/* For rank 0. */

/* Before the checkpoint gets its name, so that no kill leaves it without its hook. */
train_status_t hold_place(const char *trial_dir, const char *name);
/* Deletes it now, or leaves that to whoever releases its hold. One that is lent stays. */
train_status_t checkpoint_discard(const char *trial_dir, const char *name);
/* As checkpoint_list, without those that have been discarded. */
train_status_t checkpoint_list_wanted(const char *trial_dir, strings_t *names);
/* For any rank whose write has been refused, since trainrun cannot see a quota. */
void holds_ask_for_room(const char *trial_dir);

/* For trainrun. */

/* The checkpoints that are held, oldest first. Free it whether or not this fails. */
train_status_t holds_list(const char *trial_dir, strings_t *names);
/* Is its hold all that keeps it? */
bool hold_is_unwanted(const char *trial_dir, const char *name);
/* Has a rank asked for room since the last call? */
bool holds_take_plea_for_room(const char *trial_dir);
train_status_t hold_release(const char *trial_dir, const char *name);

/* Removes every hold, and deletes no checkpoint. */
void holds_forget(const char *trial_dir);
