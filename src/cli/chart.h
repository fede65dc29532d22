/* Metrics' curves, drawn with characters. */
#pragma once

#include "api/reader/reader.h"
#include "cli/series.h"

enum {
    MOST_CURVES = 8 /* there are as many marks and colours */
};

typedef struct curve {
    series_t series; /* empty if the trial has no such metric */
    point_t first, last;
} curve_t;

typedef struct chart {
    size_t columns, rows; /* the first includes the labels */
    bool is_logarithmic, has_colour;
} chart_t;

/* Reads the rest of the rows, into a zeroed curve for each of the names in `metrics`. */
train_status_t chart_read_curves(const chart_t *chart, train_rows_t *rows, const json_t *metrics,
                                 curve_t *curves);
void curve_free(curve_t *curve);

/* None of the curves may be empty. With colour, the text holds escape codes. */
void chart_append(buffer_t *out, const chart_t *chart, const curve_t *const *curves, size_t count);
/* What stands for a curve in a legend. It takes one column. */
void chart_append_mark(buffer_t *out, const chart_t *chart, size_t index, size_t count);
