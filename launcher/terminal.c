#include "terminal.h"

#include "base/text.h"
#include "base/tool.h"
#include "spawn.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NOBODY = -1, TRAINRUN = -2 };

static buffer_t held;
static int held_descriptor;
static int line_owners[STDERR_FILENO + 1] = {NOBODY, NOBODY, NOBODY};

static int *line_owner(int descriptor)
{
    static int is_shared = -1;
    struct stat out, error;
    if (is_shared < 0)
        is_shared = fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &error) == 0
                    && out.st_dev == error.st_dev && out.st_ino == error.st_ino;
    return &line_owners[is_shared ? STDOUT_FILENO : descriptor];
}

void terminal_flush(void)
{
    write_fully(held_descriptor, held.data, held.size);
    buffer_clear(&held);
}

void terminal_write(int descriptor, int owner, const char *prefix, const char *text, size_t size)
{
    int *current = line_owner(descriptor);
    if (descriptor != held_descriptor)
        terminal_flush();
    held_descriptor = descriptor;
    if (size && *current != NOBODY && *current != owner) {
        buffer_append_char(&held, '\n');
        *current = NOBODY;
    }
    while (size) {
        const char *newline = memchr(text, '\n', size);
        size_t length = newline ? (size_t)(newline + 1 - text) : size;
        if (*current == NOBODY)
            buffer_append_text(&held, prefix);
        buffer_append(&held, text, length);
        *current = newline ? NOBODY : owner;
        text += length;
        size -= length;
    }
}

void terminal_say(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    buffer_t safe = {0};
    buffer_append_text(&safe, "trainrun: ");
    buffer_append_printable_lines(&safe, or_die(length < 0 ? NULL : text));
    terminal_write(STDERR_FILENO, TRAINRUN, "", safe.data, safe.size);
    terminal_flush();
    buffer_free(&safe);
    free(text);
}
