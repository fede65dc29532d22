/* What trainctl's subcommands share. */
#pragma once

#include "tools/flags.h"

enum {
    EXIT_BAD_TRIAL = 1,
    EXIT_USAGE = 2
};

/* The command line: `flags` has an array of values for each flag that was given. */
typedef struct command_line {
    json_t *flags, *targets;
} command_line_t;

typedef struct command {
    const char *name, *targets, *summary;
    const flag_t *flags; /* it ends with a NULL name */
    int (*run)(const command_line_t *given);
} command_t;

extern const command_t ls_command, show_command, compare_command, export_command, report_command,
    verify_command, repair_command, monitor_command, trace_command, stop_command,
    checkpoint_command;

#define JSON_FLAG \
    { \
        "json", NULL, "Print JSON", 0 \
    }

static inline json_t *flag_values(const command_line_t *given, const char *flag)
{
    return json_object_get(given->flags, flag);
}

static inline const char *flag_text(const command_line_t *given, const char *flag,
                                    const char *fallback)
{
    const json_t *values = flag_values(given, flag);
    return values ? json_string_value(json_array_get(values, json_array_size(values) - 1))
                  : fallback;
}

/* Prints this thread's error, and returns `exit_status`. */
int complain(int exit_status);

/* These print to stdout. The first makes control characters visible, and frees the text. */
void print_lines(buffer_t *text);
void print_json(json_t *value);

/* Writes and empties the buffer, if it holds `threshold` bytes. It exits if that fails. */
void print_raw(buffer_t *bytes, size_t threshold);
