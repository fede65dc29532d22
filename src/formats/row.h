/* One line of result.json, in memory and as text. docs/trial-directory.md defines the format. */
#pragma once

#include "formats/names.h"

enum {
    NO_RANK = -1
};
#define LAST_REDUCTION TRAIN_REDUCE_GEOMETRIC_MEAN

typedef struct row_value {
    const name_t *name;
    double value;
    /* The spread, over the ranks' own values. */
    double weight, min, max, std;
    int ranks, min_rank, max_rank, nan_rank;
    int last_rank; /* whose value TRAIN_REDUCE_LAST took */
    train_reduction_t reduction;
    /* Where the row's line has the value's digits, if it does: formatting is the writer's main
     * cost. */
    const char *digits;
    size_t digit_count;
} row_value_t;

typedef struct row_head {
    int64_t step;
    int64_t at_step; /* the rank's step; `step` itself except on another axis */
    int64_t timestamp_ms, time_total_ms, iteration;
    bool late;
    bool is_blank;       /* it has no values. Only row_parse_head sets it */
    char checkpoint[32]; /* its directory's name, or "" */
} row_head_t;

/* Start it zeroed. */
typedef struct row {
    row_head_t head;
    row_value_t *values;
    size_t count, capacity;
    uint32_t *place_by_id; /* an index into values; stale entries are harmless */
    size_t place_capacity;
} row_t;

void row_free(row_t *row);
row_value_t *row_find(const row_t *row, const name_t *name);
/* For a name that the row lacks. Only the name is set. NULL if memory ran out. */
row_value_t *row_add(row_t *row, const name_t *name);

/* Gives `value` the spread that a line leaves out: every rank had this value, with weight 1. */
void row_value_set_uniform(row_value_t *value, int world_size);

/* Adds a further line of the same step. The spread becomes approximate. */
train_status_t row_merge(row_t *row, const row_t *line, int world_size);

const char *reduction_name(train_reduction_t reduction);

/* Appends the line. The values' digits point into `out` until that next grows. */
void row_format(buffer_t *out, row_t *row, int world_size);

/* Only as far as the row's own keys, with the object left open. */
void row_format_head(buffer_t *out, const row_head_t *head);

/* Both take a line without its newline, and return TRAIN_ERR_FORMAT for a damaged one. The first
 * reads only as far as the first metric. After the second, digits point into `line`. */
train_status_t row_parse_head(row_head_t *head, const char *line, size_t size);
train_status_t row_parse(row_t *row, const char *line, size_t size, names_t *names, int world_size);
