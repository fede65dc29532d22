/* Takes result.json and summaries.json back to a checkpoint. Later rows move to a side file; none
 * is deleted. */
#pragma once

#include "formats/row.h"

/* The end of result.json. */
typedef struct results_tail {
    uint64_t size;
    row_head_t last;         /* the latest line that was on time; at_step -1 if there is none */
    uint64_t summaries_size; /* the same two, of summaries.json */
    int64_t summaries_step;
} results_tail_t;

/* A checkpoint's manifest keeps the tail, so that a resume need not read what lies before it. */
json_t *results_tail_to_json(const results_tail_t *tail);

/* `known` is such a tail, or NULL. *unchanged says that the file now ends exactly there.
 * Safe to kill and repeat. With INT64_MAX it only removes what is damaged or torn. */
train_status_t results_rewind(const char *directory, int64_t next_step, const json_t *known,
                              results_tail_t *tail, bool *unchanged);
/* Only sets the damaged or torn lines of one of the two files aside, and gives its new size. */
train_status_t lines_mend(const char *path, uint64_t *size);
