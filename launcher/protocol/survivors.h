/* When a host dies, some starters end the job without saying which it was, and take the wrappers'
 * way of reporting with them. So each host leaves a mark in the trial as it goes, and the one that
 * has left none is the one. */
#pragma once

#include "base/base.h"

/* For the supervisor. The first gives an empty path if it cannot make the directory. */
path_t survivors_open(const char *trial_dir, const char *attempt_id);
/* Sets has_mark[rank] for each mark. False if the directory is gone. */
bool survivors_read(const char *directory, bool *has_mark, int ranks);

/* For a wrapper: where its mark goes. Empty if `directory` is NULL, or this host cannot write it.
 */
path_t survivor_mark_path(const char *directory, int rank);
/* Safe after a fork. */
void survivor_leave_mark(const char *path);
