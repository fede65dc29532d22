/* A file that only ever gains whole lines. */
#pragma once

#include "base/base.h"

/* Zero all but the first two fields. The file is created when it is opened, or with its first line.
 */
typedef struct line_writer {
    path_t path;
    uint64_t size; /* of the whole lines in it */
    file_t file;
    bool torn; /* a failed write may have left more */
    buffer_t pending;
    uint64_t pending_values; /* the caller's count of what those lines hold */
    uint64_t written_values; /* the sum of those counts, for the lines that have been written */
} line_writer_t;

train_status_t line_writer_open(line_writer_t *lines);

/* After a failure the lines stay pending, and what reached the file of them is taken back. */
train_status_t line_writer_flush(line_writer_t *lines);
/* Returns the count of values that are lost. */
uint64_t line_writer_discard(line_writer_t *lines);
train_status_t line_writer_sync(line_writer_t *lines);
void line_writer_close(line_writer_t *lines);
