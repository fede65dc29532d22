/* Public structs that start with their size, and so may come from another version's header. */
#pragma once

#include "base/memory.h"

#include <string.h>

/* Copies as much as `given` (which may be NULL) has, and zeroes the rest. A field that this
 * version does not know must be zero. */
static inline train_status_t sized_copy(void *known, size_t size, const void *given,
                                        const char *type)
{
    enum {
        LARGEST_PLAUSIBLE_BYTES = 4096
    };
    size_t given_size = given ? *(const size_t *)given : sizeof size;
    if (given_size < sizeof size || given_size % sizeof size
        || given_size > LARGEST_PLAUSIBLE_BYTES)
        return FAIL(TRAIN_ERR_ARGUMENT, "the field `size` of a %s must be set to its sizeof", type);
    for (size_t at = size; given && at < given_size; at++)
        if (((const char *)given)[at])
            return FAIL(TRAIN_ERR_ARGUMENT,
                        "a %s sets a field that libtrain " TRAIN_VERSION " lacks", type);
    memset(known, 0, size);
    if (given)
        memcpy(known, given, MIN(given_size, size));
    memcpy(known, &size, sizeof size);
    return TRAIN_OK;
}
