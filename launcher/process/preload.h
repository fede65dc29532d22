/* Having other programs load the libraries that are installed with trainrun. */
#pragma once

#include "base/base.h"

#define LOOPBACK_LIBRARY "libtrain/loopback.so"

/* Adds the NAME=VALUE that do so. False, with none added, if that library is not installed. */
bool preload_variables(const char *library, strings_t *variables);
/* The same, for whatever this process starts from now on. */
void preload_add(const char *library);
void preload_remove(const char *library);
