/* Reads a file line by line, in bounded memory, while it may still be growing. */
#pragma once

#include "base/base.h"

typedef struct line {
    const char *text; /* without its newline; NULL at the end. Valid until the next call */
    size_t size;
    uint64_t offset;
} line_t;

/* Zero all but the first three fields. */
typedef struct line_reader {
    file_t *file;
    uint64_t next; /* the offset of the next line */
    uint64_t end;  /* nothing from here on is read; it may be raised */
    buffer_t window;
    size_t used;
} line_reader_t;

/* A last line that lacks its newline is not returned: `next` stays before it. */
train_status_t line_reader_next(line_reader_t *lines, line_t *line);
void line_reader_seek(line_reader_t *lines, uint64_t offset);
void line_reader_free(line_reader_t *lines);

/* Where some of a file's lines are, so that they can be read in the order of their steps. */
typedef struct indexed_line {
    int64_t step;
    uint64_t offset;
    size_t size;
} indexed_line_t;

/* Start it zeroed, and free `all`. */
typedef struct line_index {
    indexed_line_t *all;
    size_t count, capacity, taken;
} line_index_t;

train_status_t line_index_add(line_index_t *index, int64_t step, line_t line);
/* Lines of one step keep the file's order. */
void line_index_sort(line_index_t *index);
/* The next line, or NULL; and reading it, into `text`. */
const indexed_line_t *line_index_peek(const line_index_t *index);
train_status_t line_index_take(line_index_t *index, file_t *file, buffer_t *text, line_t *line);
