#include "base/buffer.h"

bool buffer_grow(buffer_t *buffer, size_t more)
{
    size_t needed = buffer->size + more + 1;
    size_t capacity = MAX(needed, buffer->capacity + buffer->capacity / 2 + 128);
    char *data = more < SIZE_MAX / 4 ? memory_resize(buffer->data, capacity) : NULL;
    if (!data) {
        buffer->failed = true;
        return false;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void buffer_printf(buffer_t *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *room = length < 0 ? NULL : buffer_room(buffer, (size_t)length);
    if (!room)
        return;
    va_start(arguments, format);
    vsnprintf(room, (size_t)length + 1, format, arguments);
    va_end(arguments);
    buffer->size += (size_t)length;
}

const char *buffer_text(buffer_t *buffer)
{
    char *end = buffer_room(buffer, 0);
    if (!end)
        return "";
    *end = '\0';
    return buffer->data;
}

char *buffer_take(buffer_t *buffer)
{
    char *text = NULL;
    buffer_text(buffer);
    if (!buffer->failed) {
        text = buffer->data;
        buffer->data = NULL;
    }
    buffer_free(buffer);
    return text;
}

void buffer_drop_front(buffer_t *buffer, size_t size)
{
    buffer->size -= size;
    if (size && buffer->size)
        memmove(buffer->data, buffer->data + size, buffer->size);
}

void buffer_free(buffer_t *buffer)
{
    free(buffer->data);
    *buffer = (buffer_t){0};
}
