/* Knows the functions in which a rank waits for other ranks, or for its GPU. */
#pragma once

#include "base/base.h"

/* What to call the wait, or NULL. `symbol` may be mangled. A library's own threads are always in
 * some of its functions, so those count only in the main thread. */
const char *wait_name_of(const char *symbol, bool is_main_thread);
