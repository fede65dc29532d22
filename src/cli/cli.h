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
    char **passed_on; /* the words after "--", for a command that passes them to another program */
} command_line_t;

typedef struct command {
    const char *name, *targets, *summary;
    const flag_t *flags; /* it ends with a NULL name */
    int (*run)(const command_line_t *given);
} command_t;

extern const command_t ls_command, show_command, compare_command, export_command, report_command,
    verify_command, repair_command, monitor_command, stacks_command, trace_command, stop_command,
    checkpoint_command, checkpoints_command, merge_command, sync_command, logs_command,
    plot_command, tag_command, note_command, rm_command, rerun_command, rewind_command, pin_command,
    unpin_command, score_command;

#define JSON_FLAG \
    { \
        "json", NULL, "Print JSON", 0 \
    }

#define WIDE_FLAG \
    { \
        "wide", NULL, "Print every column, whole, though the terminal is narrower", 0 \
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

/* Sets *count only if the flag was given. */
train_status_t flag_count(const command_line_t *given, const char *flag, int64_t least,
                          int64_t most, int64_t *count);

/* Prints this thread's error, and returns `exit_status`. */
int complain(int exit_status);

/* These print to stdout. The first makes control characters visible, and frees the text. */
void print_lines(buffer_t *text);
void print_json(json_t *value);

/* Up to `most_lines` of a text, each indented, and a line on how many more there are. */
void append_indented(buffer_t *out, const char *text, size_t most_lines);

/* Writes and empties the buffer, if it holds `threshold` bytes. It exits if that fails. */
void print_raw(buffer_t *bytes, size_t threshold);

/* The columns of the terminal that stdout is, or 0 if it is none. */
size_t output_columns(void);

/* From here on, JSON values are far cheaper to make and are never freed. This suits a command
 * that loads many documents, prints, and exits. Call it before any thread starts. */
void json_arena_install(void);

/* What the commands that talk to a running job share. */

/* Finds the trial, or says why not. From now on Ctrl-C ends a wait, and not the process. */
bool live_begin(const command_line_t *given, path_t *trial_dir);
extern atomic_bool live_interrupted;

/* If the flag was given, each sets that key of `question`. False, having said why, for a bad value.
 */
bool live_put_duration(const command_line_t *given, const char *flag, json_t *question,
                       const char *key);
bool live_put_count(const command_line_t *given, const char *flag, int64_t least, int64_t most,
                    json_t *question, const char *key);

/* Reads event files back, to check them against the rows. */

/* It stands for a set of points, whatever their order. Start it zeroed. */
typedef struct fingerprint {
    uint64_t count, sum;
} fingerprint_t;

/* The edges of bands are left out. */
void fingerprint_add(fingerprint_t *fingerprint, const char *tag, size_t length, int64_t step,
                     float value);

/* TRAIN_ERR_FORMAT if a record is torn or fails its checksum. */
train_status_t event_files_fingerprint(const char *directory, fingerprint_t *fingerprint);
