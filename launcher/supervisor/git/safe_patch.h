/* What may be stored of git's patch of the working tree. */
#pragma once

#include "base/base.h"

/* Leaves out private files, and stars out secrets, in `text` too. Returns the mode that shows the
 * rest only to those who can read the files themselves. */
mode_t patch_make_safe(char *text, size_t size, buffer_t *out);
