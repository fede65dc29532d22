#include "cli/cli.h"
#include "tools/memory.h"

#include <sys/ioctl.h>

enum {
    USUAL_COLUMNS = 80
};

size_t output_columns(void)
{
    struct winsize size = {0};
    int64_t columns;
    if (!isatty(STDOUT_FILENO))
        return 0;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col)
        return size.ws_col;
    const char *variable = getenv("COLUMNS");
    return variable && text_to_int(variable, &columns) && columns > 0 && columns <= UINT16_MAX
               ? (size_t)columns
               : USUAL_COLUMNS;
}

int complain(int exit_status)
{
    say("%s", train_last_error());
    return exit_status;
}

void print_raw(buffer_t *bytes, size_t threshold)
{
    if (bytes->failed)
        or_die(NULL);
    if (bytes->size < threshold || !bytes->size)
        return;
    if (fwrite(bytes->data, bytes->size, 1, stdout) != 1 || fflush(stdout) != 0) {
        say("cannot write the output: %s", strerror(errno));
        exit(EXIT_BAD_TRIAL);
    }
    buffer_clear(bytes);
}

void print_lines(buffer_t *text)
{
    buffer_auto_t safe = {.failed = text->failed};
    buffer_append_printable_lines(&safe, buffer_text(text));
    print_raw(&safe, 0);
    buffer_free(text);
}

void append_indented(buffer_t *out, const char *text, size_t most_lines)
{
    size_t lines = 0;
    for (size_t size; *text; text += size + (text[size] == '\n')) {
        size = strcspn(text, "\n");
        if (lines++ < most_lines)
            buffer_printf(out, "    %.*s\n", (int)(size - (size && text[size - 1] == '\r')), text);
    }
    if (lines > most_lines)
        buffer_printf(out, "    and %zu more lines\n", lines - most_lines);
}

void print_json(json_t *value)
{
    buffer_auto_t text = {0};
    buffer_append_json(&text, or_die(value), true);
    buffer_append_char(&text, '\n');
    print_raw(&text, 0);
    json_decref(value);
}
