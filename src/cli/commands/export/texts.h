/* The part of `export` that puts a trial's texts among its rows, in the order of their steps. */
#pragma once

#include "formats/csv_table.h"

#include <train/reader.h>

typedef enum text_form {
    TEXTS_AS_COLUMNS, /* of the CSV, after the metrics' */
    TEXTS_AS_LINES,   /* of the long CSV */
    TEXTS_AS_JSON,
} text_form_t;

/* Start it zeroed. */
typedef struct text_export {
    text_form_t form;
    size_t metric_columns;
    json_t *cells; /* for each name that is exported: its text in the current step, or null */
    train_summaries_t *summaries;
    const train_summary_t *next;
} text_export_t;

/* `wanted` is an array of names, or NULL for all. */
train_status_t text_export_open(text_export_t *texts, const train_trial_t *trial,
                                const json_t *wanted, text_form_t form);
void text_export_close(text_export_t *texts);

/* Each adds the texts' columns to the line of CSV that `out` ends with. */
void text_export_extend_header(text_export_t *texts, const csv_table_t *metrics, buffer_t *out);
train_status_t text_export_extend_row(text_export_t *texts, int64_t step, buffer_t *out);

/* Gives lines of their own to the texts that are left, as far as this step's. */
train_status_t text_export_append_until(text_export_t *texts, int64_t step, buffer_t *out);
