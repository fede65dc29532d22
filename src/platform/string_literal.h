/* Tells a string literal of the program's from text that may change. Its address alone then names
 * it, which spares a training thread the comparison, and the cache lines that that would touch. */
#pragma once

#include "base/base.h"

/* True only within the executable's read-only segments: a library could be unloaded. */
bool text_is_constant(const char *text);
