/* The patterns of --scan, and finding them in a rank's output. */
#pragma once

#include "formats/names.h"
#include "protocol/stderr_channel.h"

enum {
    MOST_FIELDS = 32
};

typedef struct part {
    enum {
        PART_TEXT,
        PART_STEP,
        PART_METRIC,
        PART_GAP
    } kind;
    char *text; /* what must be there, or the metric's name */
} part_t;

typedef struct pattern {
    const char *source;
    LIST_OF(part_t) parts;
} pattern_t;

typedef LIST_OF(pattern_t) patterns_t;

/* Into a zeroed list, which borrows the texts. Free it whether or not this fails. */
train_status_t patterns_parse(const strings_t *texts, patterns_t *patterns);
void patterns_free(patterns_t *patterns);
#define patterns_auto_t AUTO(patterns_free) patterns_t
bool patterns_give(const patterns_t *patterns, const char *metric);

typedef struct match {
    int64_t step; /* -1 if the pattern has none */
    size_t count;
    struct field_value {
        const char *name;
        double value;
    } values[MOST_FIELDS];
} match_t;

/* Finds its first place in the line. */
bool pattern_match(const pattern_t *pattern, const char *line, match_t *match);

/* Cuts one rank's output into lines, with no colours. A carriage return ends one too. Start it
 * zeroed. */
typedef struct line_cutter {
    buffer_t partial[2];
} line_cutter_t;

typedef void (*line_f)(void *data, const char *line);
void line_cutter_take(line_cutter_t *cutter, channel_t channel, const char *bytes, size_t size,
                      line_f on_line, void *data);
/* Passes on any lines that were left open. `on_line` may be NULL. */
void line_cutter_finish(line_cutter_t *cutter, line_f on_line, void *data);
