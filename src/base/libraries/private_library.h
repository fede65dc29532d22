/* Calling a library without linking it. A program that links one shares its names with it, and a
 * function of the program's then takes the place of the library's. */
#pragma once

#include "base/base.h"

typedef struct library_function {
    const char *name;
    void *pointer; /* the address of a function pointer */
} library_function_t;

/* Looks where the loader does, and then in `directory`. Sets every pointer, or says why not. With a
 * NULL `directory` the library is optional, and nothing is said. It stays loaded for good. */
bool private_library_load(const char *name, const char *directory,
                          const library_function_t *functions, size_t count);
/* The same for one that calls its own functions by their public names. It gets a namespace of its
 * own, with its own C library, so it must be handed our allocator. */
bool private_library_load_apart(const char *name, const char *directory,
                                const library_function_t *functions, size_t count);
/* For one that only the program may load. Nothing is said if it has not. */
bool private_library_find_loaded(const char *name, const library_function_t *functions,
                                 size_t count);
