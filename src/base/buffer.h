/* A growing run of bytes. Start it zeroed. A failed allocation sets `failed`, which stays set until
 * buffer_clear, so a caller may append many times and check once. */
#pragma once

#include "base/memory.h"

#include <string.h>

typedef struct buffer {
    char *data;
    size_t size, capacity;
    bool failed;
} buffer_t;

bool buffer_grow(buffer_t *buffer, size_t more);

/* Returns room for `more` bytes and a terminator at the end, or NULL. The size does not change. */
static inline char *buffer_room(buffer_t *buffer, size_t more)
{
    if (buffer->capacity - buffer->size <= more && !buffer_grow(buffer, more))
        return NULL;
    return buffer->data + buffer->size;
}

static inline void buffer_append(buffer_t *buffer, const void *data, size_t size)
{
    char *room = buffer_room(buffer, size);
    if (room && size) {
        memcpy(room, data, size);
        buffer->size += size;
    }
}

static inline void buffer_append_text(buffer_t *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

/* With its terminator, for strings_add_packed. */
static inline void buffer_append_packed(buffer_t *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text) + 1);
}

static inline void buffer_append_char(buffer_t *buffer, char character)
{
    buffer_append(buffer, &character, 1);
}

static inline void buffer_clear(buffer_t *buffer)
{
    buffer->size = 0;
    buffer->failed = false;
}

void buffer_printf(buffer_t *buffer, const char *format, ...) PRINTF_LIKE(2);

/* The contents as a C string, valid until the next change. */
const char *buffer_text(buffer_t *buffer);

/* Hands the contents over as a C string (NULL if an allocation failed) and empties the buffer. */
char *buffer_take(buffer_t *buffer);

void buffer_drop_front(buffer_t *buffer, size_t size);
void buffer_free(buffer_t *buffer);
#define buffer_auto_t AUTO(buffer_free) buffer_t
