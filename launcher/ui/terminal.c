#include "ui/terminal.h"

#include "process/suspend.h"
#include "tools/memory.h"
#include "ui/streams.h"

#include <sys/ioctl.h>

#define ERASE_BELOW "\r\033[J"

enum {
    NOBODY = -1,
    TRAINRUN = -2
};

static buffer_t held;
static int held_descriptor = STDERR_FILENO;
static int line_owners[STDERR_FILENO + 1] = {NOBODY, NOBODY, NOBODY};

static buffer_t status;
static bool status_drawn;

static int *line_owner(int descriptor)
{
    return &line_owners[streams_are_one() ? STDOUT_FILENO : descriptor];
}

bool terminal_is_interactive(void)
{
    /* What reads a pipe may write to this terminal too, straight over the status. */
    struct stat out;
    bool stdout_is_safe =
        streams_are_one()
        || (fstat(STDOUT_FILENO, &out) == 0 && !S_ISFIFO(out.st_mode) && !S_ISSOCK(out.st_mode));
    return isatty(STDERR_FILENO) && getenv("TERM") && !text_equals(getenv("TERM"), "dumb")
           && stdout_is_safe;
}

terminal_room_t terminal_room(void)
{
    struct winsize size = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    /* The last column would wrap, and most of the window belongs to the program. */
    return (terminal_room_t){size.ws_col ? size.ws_col - 1U : 79,
                             size.ws_row ? size.ws_row / 2U : 12};
}

/* The cursor stays where the program's next line will go, with the program's colours. So the status
 * never has to be found again: it is whatever lies below. */
static void draw_status(void)
{
    bool is_ours = tcgetpgrp(STDERR_FILENO) == getpgrp();
    bool can_draw = status.size && is_ours && *line_owner(STDERR_FILENO) == NOBODY
                    && !stream_is_backed_up(STDERR_FILENO);
    buffer_auto_t codes = {0};
    if (status_drawn && is_ours)
        buffer_append_text(&codes, ERASE_BELOW);
    if (can_draw) {
        int lines = 0;
        for (size_t i = 0; i < status.size; i++)
            lines += status.data[i] == '\n';
        for (int i = 0; i < lines; i++)
            buffer_append_char(&codes,
                               '\n'); /* any scrolling must come before the cursor is saved */
        buffer_printf(&codes, "\033[%dA\0337\033[0m%s\0338", lines, buffer_text(&status));
    }
    stream_write(STDERR_FILENO, codes.data, codes.size, true);
    status_drawn = can_draw;
}

static void flush(bool urgent)
{
    bool disturbs = held.size && (held_descriptor == STDERR_FILENO || streams_are_one());
    if (disturbs && status_drawn)
        stream_write(STDERR_FILENO, ERASE_BELOW, strlen(ERASE_BELOW), true);
    stream_write(held_descriptor, held.data, held.size, urgent);
    buffer_clear(&held);
    if (disturbs && status.size) {
        status_drawn = false;
        draw_status();
    }
}

void terminal_flush(void)
{
    flush(false);
}

void terminal_set_status(const char *lines)
{
    terminal_flush();
    buffer_clear(&status);
    buffer_append_text(&status, lines);
    if (status.size || status_drawn)
        draw_status();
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
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = or_die(string_vformat(format, arguments));
    va_end(arguments);
    buffer_auto_t safe = {0};
    buffer_append_text(&safe, "trainrun: ");
    buffer_append_printable_lines(&safe, text);
    terminal_flush();
    terminal_write(STDERR_FILENO, TRAINRUN, "", safe.data, safe.size);
    flush(true);
}

double terminal_suspend(bool children_too)
{
    double began = clock_now();
    terminal_set_status("");
    streams_settle();
    suspend_with_ranks(children_too);
    return clock_now() - began;
}
