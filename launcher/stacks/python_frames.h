/* Reads a Python program's frames from its memory, so it needs nothing of the interpreter. */
#pragma once

#include "base/base.h"

/* The symbol of python/native.c that says where to begin. */
#define PYTHON_THREAD_SYMBOL "libtrain_python_thread"

/* Appends the frames of each thread, innermost first, beginning with the one that imported
 * libtrain. Gives that one's innermost line that is the program's own, as "FILE:LINE in FUNCTION".
 * There is none for a version that we do not know. */
path_t python_frames_read(pid_t process, uint64_t symbol, buffer_t *out);
