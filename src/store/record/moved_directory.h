/* Going on in a locked directory that has been moved. Every process of the job knows it by its old
 * path, so a link is left there. */
#pragma once

#include "base/base.h"

/* For a lock's open file that is no longer at its path. True if it is there again. */
bool move_follow(const file_t *lock_file);
/* Removes that link, if `directory` is one and has no holder left. */
void move_forget_if_last(const char *directory);
