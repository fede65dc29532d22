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
/* From texts that lie end to end, each with its terminator. */
bool strings_add_packed(strings_t *strings, const char *texts, size_t size);
/* Of a list that is not empty. The caller then owns it. */
char *strings_take_last(strings_t *strings);
/* Makes it a set: in byte order, and with none twice. The second is for such a one. */
void strings_sort_unique(strings_t *strings);
bool strings_contain(const strings_t *sorted, const char *text);

/* For a message, as "a, b and 7 more". */
typedef struct brief_list {
    char text[700];
} brief_list_t;

brief_list_t strings_brief(const strings_t *strings);

void strings_free(strings_t *strings);
#define strings_auto_t AUTO(strings_free) strings_t
