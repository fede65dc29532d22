#include "base/memory.h"

#include <string.h>

fault_hook_f fault_hook;

void *memory_zeroed(size_t count, size_t size)
{
    return fault_fires("alloc", "") ? NULL : calloc(count ? count : 1, size);
}

void *memory_resize(void *block, size_t size)
{
    return fault_fires("alloc", "") ? NULL : realloc(block, size ? size : 1);
}

void memory_release(void *pointer_to_block)
{
    free(*(void **)pointer_to_block);
}

char *string_copy(const char *text)
{
    return fault_fires("alloc", "") ? NULL : strdup(text);
}

train_status_t string_assign(char **text, const char *value)
{
    char *copy = value ? string_copy(value) : NULL;
    if (value && !copy)
        return FAIL_MEMORY();
    free(*text);
    *text = copy;
    return TRAIN_OK;
}

char *string_vformat(const char *format, va_list arguments)
{
    char *text;
    return fault_fires("alloc", "") || vasprintf(&text, format, arguments) < 0 ? NULL : text;
}

char *string_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = string_vformat(format, arguments);
    va_end(arguments);
    return text;
}

bool array_grow(void *array, size_t *capacity, size_t needed, size_t element_size)
{
    size_t grown = MAX(needed, 2 * *capacity + 8);
    if (grown > SIZE_MAX / element_size)
        return false;
    char *block;
    memcpy(&block, array, sizeof block);
    if (!(block = memory_resize(block, grown * element_size)))
        return false;
    memset(block + *capacity * element_size, 0, (grown - *capacity) * element_size);
    memcpy(array, &block, sizeof block);
    *capacity = grown;
    return true;
}
