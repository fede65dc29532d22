/* A trial's rows, one for each step, in rising order. Memory grows only with the number of lines
 * that are out of order in the file: late ones, and those on another axis. */
#pragma once

#include "formats/row.h"
#include "store/record/record.h"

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
