#include "base/strings.h"

#include <string.h>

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

bool strings_add_packed(strings_t *strings, const char *texts, size_t size)
{
    for (size_t at = 0; at < size; at += strlen(texts + at) + 1)
        if (!strings_add(strings, "%s", texts + at))
            return false;
    return true;
}

char *strings_take_last(strings_t *strings)
{
    char *last = strings->all[--strings->count];
    strings->all[strings->count] = NULL;
    return last;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void strings_sort_unique(strings_t *strings)
{
    ARRAY_SORT(strings->all, strings->count, compare_texts);
    size_t kept = 0;
    for (size_t i = 0; i < strings->count; i++) {
        char *text = strings->all[i];
        strings->all[i] = NULL;
        if (kept && strcmp(strings->all[kept - 1], text) == 0)
            free(text);
        else
            strings->all[kept++] = text;
    }
    strings->count = kept;
}

bool strings_contain(const strings_t *sorted, const char *text)
{
    return sorted->count && bsearch(&text, sorted->all, sorted->count, sizeof text, compare_texts);
}

brief_list_t strings_brief(const strings_t *strings)
{
    enum {
        LAST_START = 450 /* which leaves room for one more, and for the count */
    };
    brief_list_t list = {""};
    size_t listed = 0, used = 0;
    for (; listed < strings->count && used < LAST_START; listed++)
        used += (size_t)snprintf(list.text + used, sizeof list.text - used, "%s%.200s",
                                 listed ? ", " : "", strings->all[listed]);
    if (listed < strings->count)
        snprintf(list.text + used, sizeof list.text - used, " and %zu more",
                 strings->count - listed);
    return list;
}

void strings_free(strings_t *strings)
{
    for (size_t i = 0; i < strings->count; i++)
        free(strings->all[i]);
    free(strings->all);
    *strings = (strings_t){0};
}
