/* Fails one allocation or file operation, on any thread. */
#ifndef TESTS_ONE_FAULT_H
#define TESTS_ONE_FAULT_H

#include "base/base.h"

static atomic_long calls_to_fault;

static inline int fail_when_due(const char *operation, const char *path)
{
    (void)path;
    return atomic_fetch_sub(&calls_to_fault, 1) != 1 ? 0
           : strcmp(operation, "alloc")              ? EIO
                                                     : ENOMEM;
}

/* Counted from 1. The hook stays, since a thread of the library's may be reading it. */
static inline void fault_at(long call)
{
    if (fault_hook != fail_when_due)
        fault_hook = fail_when_due;
    atomic_store(&calls_to_fault, call);
}

/* Was there such a call? There will be no fault from now on. */
static inline bool fault_has_fired(void)
{
    return atomic_exchange(&calls_to_fault, 0) <= 0;
}

#endif
