#include "cli/cli.h"
#include "tools/memory.h"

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

void print_json(json_t *value)
{
    buffer_auto_t text = {0};
    buffer_append_json(&text, or_die(value), true);
    buffer_append_char(&text, '\n');
    print_raw(&text, 0);
    json_decref(value);
}
