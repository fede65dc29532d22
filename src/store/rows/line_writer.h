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
    bool remembers;          /* the lines that it writes, until they are synced or are too many */
    buffer_t unsynced;
    uint64_t unsynced_at;
} line_writer_t;

train_status_t line_writer_open(line_writer_t *lines);

/* After a failure the lines stay pending, and what reached the file of them is taken back. */
train_status_t line_writer_flush(line_writer_t *lines);
/* Returns the count of values that are lost. */
uint64_t line_writer_discard(line_writer_t *lines);
train_status_t line_writer_sync(line_writer_t *lines);
/* The lines that a crash of this host could take from the file, for lines_put_back. If it does not
 * have them all, it syncs the file instead. */
train_status_t line_writer_carry(line_writer_t *lines, json_t **carried);
void line_writer_close(line_writer_t *lines);

/* Durably adds what the file has lost of those lines. One that has been edited is left alone. */
train_status_t lines_put_back(const char *path, const json_t *carried);
