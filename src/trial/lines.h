/* Reads a file line by line, in bounded memory, while it may still be growing. */
#ifndef TRAIN_TRIAL_LINES_H
#define TRAIN_TRIAL_LINES_H

#include "base/file.h"

typedef struct line {
    const char *text; /* without its newline; NULL at the end. Valid until the next call */
    size_t size;
    uint64_t offset;
} line_t;

/* Zero all but the first three fields. */
typedef struct lines {
    file_t *file;
    uint64_t next; /* the offset of the next line */
    uint64_t end;  /* nothing from here on is read; it may be raised */
    buffer_t window;
    size_t used;
} lines_t;

/* A last line that lacks its newline is not returned: `next` stays before it. */
train_status_t lines_next(lines_t *lines, line_t *line);
void lines_seek(lines_t *lines, uint64_t offset);
void lines_free(lines_t *lines);

#endif
