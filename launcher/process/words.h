/* A list of strings that ends with NULL, as exec takes them. Start it zeroed. */
#pragma once

#include "base/buffer.h"

typedef struct words {
    char **all;
    size_t count, capacity;
} words_t;

void words_add(words_t *words, const char *format, ...) PRINTF_LIKE(2);
void words_free(words_t *words);

/* As a shell command. */
void buffer_append_command(buffer_t *out, char *const *words);
