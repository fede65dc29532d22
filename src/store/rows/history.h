/* A trial's rows, one for each step, in rising order. Memory grows only with the number of lines
 * that are out of order in the file: late ones, and those on another axis. */
#pragma once

#include "formats/attachments/attachment.h"
#include "formats/row.h"
#include "store/record/record.h"
#include "store/rows/line_reader.h"

typedef struct history history_t;

/* Covers the file as it is now. `record` must outlive the history. */
train_status_t history_open(const char *directory, const trial_record_t *record, names_t *names,
                            history_t **history);
void history_close(history_t *history);

/* The file is scanned once before the first row. This does a part of that, for a caller that has
 * other work; otherwise history_next does it all. */
train_status_t history_prepare(history_t *history, size_t bytes, bool *ready);

/* Sets *row to NULL at the end. The row is valid until the next call. */
train_status_t history_next(history_t *history, const row_t **row);
/* After that end: the lines that have been added since, unmerged and in the file's order. */
train_status_t history_next_added(history_t *history, const row_t **row);

/* Damaged lines are skipped. */
typedef struct history_damage {
    uint64_t lines, first_offset;
    uint64_t torn_bytes; /* after the last newline */
} history_damage_t;

history_damage_t history_damage(const history_t *history);

/* Reads summaries.json back: a step's attachments at a time, merged, in rising order. */

/* Zero all but the first two fields. */
typedef struct attachment_history {
    const char *directory;
    names_t *names;

    file_t file;
    line_reader_t lines;
    line_index_t index;
    buffer_t text;

    row_head_t head; /* these two are the result of the latest call */
    attachments_t attachments;
} attachment_history_t;

/* Sets *found to false at the end, from where it goes on if lines are added. It skips damaged ones.
 */
train_status_t attachment_history_next(attachment_history_t *history, bool *found);
void attachment_history_close(attachment_history_t *history);

/* Appends a line of that file. */
void attachment_format_line(buffer_t *out, const row_head_t *head, const name_t *name,
                            const attachment_t *attachment);
