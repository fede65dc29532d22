/* The seam through which tests fail allocations and file operations. */
#pragma once

#include <errno.h>
#include <stdbool.h>

/* Gets the operation ("alloc", "open", "write"...) and its path; returns an errno to fail it. */
typedef int (*fault_hook_f)(const char *operation, const char *path);

/* NULL outside tests. Not exported. */
extern fault_hook_f fault_hook;

static inline bool fault_fires(const char *operation, const char *path)
{
    int error = fault_hook ? fault_hook(operation, path) : 0;
    if (error)
        errno = error;
    return error != 0;
}
