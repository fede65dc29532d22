/* Ctrl-Z. The job has a session of its own, so the terminal's signal reaches only this process. */
#pragma once

#include "base/base.h"

/* The only argument of a wrapper that a supervisor starts. */
#define WRAPPER_FLAG "--wrap-rank"

/* Suspends this process, with the wrappers and programs that descend from it, and returns once they
 * have all been continued. With `children_too`, the processes that it started itself are among
 * them. Starters are left running, so that they can still end the job if this process is killed. */
void suspend_with_ranks(bool children_too);
