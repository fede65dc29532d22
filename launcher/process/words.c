#include "process/words.h"

#include "base/text.h"
#include "tools/memory.h"

#include <stdarg.h>
#include <stdio.h>

void words_add(words_t *words, const char *format, ...)
{
    char *word;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&word, format, arguments);
    va_end(arguments);
    ARRAY_NEED(words->all, words->capacity, words->count + 2);
    words->all[words->count++] = or_die(length < 0 ? NULL : word);
}

void words_free(words_t *words)
{
    for (size_t i = 0; i < words->count; i++)
        free(words->all[i]);
    free(words->all);
    *words = (words_t){0};
}

void buffer_append_command(buffer_t *out, char *const *words)
{
    for (char *const *word = words; word && *word; word++) {
        if (word != words)
            buffer_append_char(out, ' ');
        buffer_append_shell_word(out, *word);
    }
}
