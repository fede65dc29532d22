/* --on-checkpoint holds a checkpoint from its commit until trainrun has run the command for it.
 *
 * The two may be on different hosts, so a place in the queue is an empty file in the trial. Rank 0
 * renames the file where it would have deleted the checkpoint, and trainrun removes it after the
 * hook. Only one of those can succeed, and whoever comes second deletes the checkpoint. */
#pragma once

#include "store/checkpoint/trash.h"

/* For rank 0. */

/* Before the checkpoint gets its name, so that no kill leaves it without its hook. */
train_status_t hook_queue_add(const char *trial_dir, const char *name);
/* Leaves it to trainrun to delete the checkpoint. False if that is no longer in the queue. */
bool hook_queue_take_unwanted(const char *trial_dir, const char *name);
/* As checkpoint_list, without those that only the queue keeps. *total counts them too. */
train_status_t checkpoint_list_wanted(const char *trial_dir, strings_t *names, size_t *total);
/* For any rank whose write has been refused, since trainrun cannot see a quota. */
void hook_queue_ask_for_room(const char *trial_dir);

/* For trainrun. */

/* Oldest first. Free it whether or not this fails. */
train_status_t hook_queue_list(const char *trial_dir, strings_t *names);
/* Is the queue all that keeps it? */
bool hook_queue_is_unwanted(const char *trial_dir, const char *name);
/* Has a rank asked for room since the last call? */
bool hook_queue_take_plea_for_room(const char *trial_dir);
train_status_t hook_queue_release(const char *trial_dir, const char *name, trash_t *trash);

/* Empties it, and deletes no checkpoint. */
void hook_queue_forget(const char *trial_dir);
