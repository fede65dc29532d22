/* Bytes that wait for a reader, in order: the first in memory, and the rest in a temporary file. */
#pragma once

#include "base/base.h"

enum {
    BACKLOG_MEMORY_BYTES = 1 << 20,
    BACKLOG_FILE_BYTES = 128 << 20,
    BACKLOG_RESERVE_BYTES = 256 << 10
};

/* Start it zeroed. For one thread at a time. */
typedef struct backlog {
    buffer_t head; /* in memory */
    size_t head_taken;
    bool has_file;
    int file;
    uint64_t file_added, file_taken; /* the file is a ring */
    buffer_t tail;                   /* in memory again: the reserve, once the file is full */
} backlog_t;

uint64_t backlog_size(const backlog_t *backlog);

/* Adds all or nothing, and says which. Only an `urgent` text may use the reserve. */
bool backlog_add(backlog_t *backlog, const char *text, size_t size, bool urgent);

/* Moves up to `room` bytes to `out`, ending at the end of a line if it can. Returns how many. */
size_t backlog_take(backlog_t *backlog, char *out, size_t room);

void backlog_clear(backlog_t *backlog);
