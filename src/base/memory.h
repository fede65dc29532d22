/* Allocation. All of it is released with free(). */
#pragma once

#include "base/error.h"
#include <errno.h>
#include <stdbool.h>

#include <stdarg.h>
#include <stdlib.h>
#include <sys/param.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define SWAP(a, b) \
    do { \
        __typeof__(a) swapped = (a); \
        (a) = (b), (b) = swapped; \
    } while (0)

/* For the paths that training threads take. */
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define COLD __attribute__((cold, noinline))
#define ALWAYS_INLINE __attribute__((always_inline)) inline

/* A local variable that is released however its block is left, as jansson's json_auto_t is. */
#define AUTO(release) __attribute__((cleanup(release)))
#define AUTO_FREE AUTO(memory_release)
void memory_release(void *pointer_to_block);

void *memory_zeroed(size_t count, size_t size);
void *memory_resize(void *block, size_t size);
char *string_copy(const char *text);

/* Frees *text, and puts a copy of `value`, which may be NULL, in its place. */
train_status_t string_assign(char **text, const char *value);
char *string_format(const char *format, ...) PRINTF_LIKE(1);

char *string_vformat(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));

/* qsort, for an array that may be NULL when it is empty. */
#define ARRAY_SORT(array, count, compare) \
    ((count) ? qsort(array, count, sizeof(__typeof__(*(array))), compare) : (void)0)

/* Makes room for `needed` elements, zeroing new ones. `array` is the address of the pointer. */
bool array_grow(void *array, size_t *capacity, size_t needed, size_t element_size);

#define ARRAY_RESERVE(array, capacity, needed) \
    ((needed) <= (capacity) \
     || array_grow(&(array), &(capacity), (needed), sizeof(__typeof__(*(array)))))

/* The seam through which tests fail allocations and file operations. */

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
