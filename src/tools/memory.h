/* For the command-line tools only. The library reports a lack of memory; a tool may give up. */
#pragma once

#include "base/base.h"

static inline void *or_die(void *allocated)
{
    if (!allocated) {
        say("out of memory");
        exit(EXIT_FAILURE);
    }
    return allocated;
}

#define ARRAY_NEED(array, capacity, needed) \
    (void)(ARRAY_RESERVE(array, capacity, needed) || or_die(NULL))

#define words_add(words, ...) (void)(strings_add(words, __VA_ARGS__) || or_die(NULL))
