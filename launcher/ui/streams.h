/* Writing to trainrun's stdout and stderr without ever waiting for their readers. A thread for each
 * stream does that, and the process waits for those threads as it exits. */
#pragma once

#include "base/base.h"

/* Do both lead to the same place? */
bool streams_are_one(void);

/* Text that finds no room is left out, and a line later says how much was. There is some more room
 * for `urgent` text, which is trainrun's own. */
void stream_write(int descriptor, const char *text, size_t size, bool urgent);

/* Is its reader far behind? */
bool stream_is_backed_up(int descriptor);

/* Gives the readers a moment to catch up. */
void streams_settle(void);

/* Somebody is waiting for this process to exit, so it must not then wait for a reader that has
 * stalled. Otherwise it does, as any other program would, until a signal asks it to stop. */
void streams_hurry(void);
