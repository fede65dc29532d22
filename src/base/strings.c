#include "base/strings.h"

bool strings_add(strings_t *strings, const char *format, ...)
{
    if (!ARRAY_RESERVE(strings->all, strings->capacity, strings->count + 2))
        return false;
    va_list arguments;
    va_start(arguments, format);
    char *text = strings->all[strings->count] = string_vformat(format, arguments);
    va_end(arguments);
    strings->count += text != NULL;
    return text;
}

bool strings_add_all(strings_t *strings, char *const *words)
{
    while (words && *words && strings_add(strings, "%s", *words))
        words++;
    return !words || !*words;
}

char *strings_take_last(strings_t *strings)
{
    char *last = strings->all[--strings->count];
    strings->all[strings->count] = NULL;
    return last;
}

void strings_free(strings_t *strings)
{
    for (size_t i = 0; i < strings->count; i++)
        free(strings->all[i]);
    free(strings->all);
    *strings = (strings_t){0};
}
