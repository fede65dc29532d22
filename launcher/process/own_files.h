/* The files that are installed with trainrun. */
#pragma once

#include "base/base.h"

/* The absolute path of one in the directory of libraries, where it may or may not be. */
path_t own_library_file(const char *name);
/* The same for a program that lies beside trainrun. */
path_t own_program(const char *name);
