/* A list of strings that it owns. It ends with NULL, as exec wants. Start it zeroed. */
#pragma once

#include "base/memory.h"

typedef struct strings {
    char **all;
    size_t count, capacity;
} strings_t;

/* False if memory ran out. */
bool strings_add(strings_t *strings, const char *format, ...) PRINTF_LIKE(2);

/* `words` ends with NULL. */
bool strings_add_all(strings_t *strings, char *const *words);
/* Of a list that is not empty. The caller then owns it. */
char *strings_take_last(strings_t *strings);
void strings_free(strings_t *strings);
#define strings_auto_t AUTO(strings_free) strings_t
