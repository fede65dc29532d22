/* The top of the tree: turns merged segments into rows. */
#pragma once

#include "aggregate/frames.h"

/* Zero what is not set. */
typedef struct row_builder {
    names_t *names;
    int64_t origin_unix_ms,
        origin_total_ms; /* the timestamp and time_total of a segment's time 0 */
    row_head_t last;     /* of the latest line that was on time; iteration 0 before there is one */
    row_t row;
    struct rule {
        choice_t choice;
        bool chosen, warned;
        bool logged; /* by the program, so no system reading may take the name */
    } * rules;       /* by id */
    size_t rule_capacity;
    row_t readings;           /* the latest sample, until a line takes it */
    int64_t sample_from_step; /* no line before this step may */
    bool has_own_axis;        /* some line was not on another axis */
    uint64_t row_values;      /* how many ranks' values the latest row has, readings apart */
    uint64_t dropped;
} row_builder_t;

/* The row stays valid until the next call. NULL if the segment has no values. */
row_t *row_builder_take(row_builder_t *builder, const frame_t *segment);

void row_builder_take_sample(row_builder_t *builder, const frame_t *sample);

/* The row's own keys, as a line for this segment has them. */
row_head_t row_builder_head(const row_builder_t *builder, const frame_t *frame);

/* A row with no values, for an earlier step. */
row_t *row_builder_blank(row_builder_t *builder, int64_t step);

void row_builder_free(row_builder_t *builder);
