#include "ui/backlog.h"

enum {
    REFILL_BYTES = 256 << 10
};

static uint64_t in_file(const backlog_t *backlog)
{
    return backlog->file_added - backlog->file_taken;
}

static size_t in_head(const backlog_t *backlog)
{
    return backlog->head.size - backlog->head_taken;
}

uint64_t backlog_size(const backlog_t *backlog)
{
    return in_head(backlog) + in_file(backlog) + backlog->tail.size;
}

static bool open_file(backlog_t *backlog)
{
    const char *directory = getenv("TMPDIR");
    path_t name =
        path_format("%s/trainrun-output-XXXXXX", directory && *directory ? directory : "/tmp");
    backlog->file = mkostemp(name.text, O_CLOEXEC);
    backlog->has_file = backlog->file >= 0;
    if (backlog->has_file)
        unlink(name.text);
    return backlog->has_file;
}

static bool add_to_file(backlog_t *backlog, const char *text, size_t size)
{
    if (in_file(backlog) + size > BACKLOG_FILE_BYTES || (!backlog->has_file && !open_file(backlog)))
        return false;
    for (size_t done = 0; done < size;) {
        size_t at = (backlog->file_added + done) % BACKLOG_FILE_BYTES;
        ssize_t written = pwrite(backlog->file, text + done,
                                 MIN(size - done, BACKLOG_FILE_BYTES - at), (off_t)at);
        if (written <= 0)
            return false;
        done += (size_t)written;
    }
    backlog->file_added += size;
    return true;
}

static bool add_to_memory(buffer_t *buffer, const char *text, size_t size)
{
    bool fits = buffer_room(buffer, size);
    if (fits)
        buffer_append(buffer, text, size);
    return fits;
}

static void compact(backlog_t *backlog)
{
    buffer_drop_front(&backlog->head, backlog->head_taken);
    backlog->head_taken = 0;
}

bool backlog_add(backlog_t *backlog, const char *text, size_t size, bool urgent)
{
    if (backlog->head_taken > REFILL_BYTES)
        compact(backlog);
    buffer_t *tail = &backlog->tail;
    if (tail->size && add_to_file(backlog, tail->data, tail->size))
        buffer_clear(tail);
    if (!tail->size && !in_file(backlog) && in_head(backlog) < BACKLOG_MEMORY_BYTES)
        return add_to_memory(&backlog->head, text, size);
    if (!tail->size && add_to_file(backlog, text, size))
        return true;
    return urgent && tail->size < BACKLOG_RESERVE_BYTES && add_to_memory(tail, text, size);
}

static void refill(backlog_t *backlog)
{
    compact(backlog);
    if (in_file(backlog)) {
        size_t at = backlog->file_taken % BACKLOG_FILE_BYTES;
        size_t size = MIN(MIN(in_file(backlog), REFILL_BYTES), BACKLOG_FILE_BYTES - at);
        char *room = buffer_room(&backlog->head, size);
        ssize_t got = room ? pread(backlog->file, room, size, (off_t)at) : 0;
        backlog->head.size += got > 0 ? (size_t)got : 0;
        backlog->file_taken += got > 0 ? (size_t)got : size;
    } else if (add_to_memory(&backlog->head, backlog->tail.data, backlog->tail.size)) {
        buffer_clear(&backlog->tail);
    }
    if (backlog->has_file && !in_file(backlog)) {
        close(backlog->file); /* which gives its space back */
        backlog->has_file = false;
        backlog->file_added = backlog->file_taken = 0;
    }
}

size_t backlog_take(backlog_t *backlog, char *out, size_t room)
{
    if (in_head(backlog) < room)
        refill(backlog);
    size_t size = MIN(in_head(backlog), room);
    if (!size)
        return 0;
    const char *start = backlog->head.data + backlog->head_taken;
    const char *newline = size == room ? memrchr(start, '\n', size) : NULL;
    size = newline ? (size_t)(newline + 1 - start) : size;
    memcpy(out, start, size);
    backlog->head_taken += size;
    return size;
}

void backlog_clear(backlog_t *backlog)
{
    if (backlog->has_file)
        close(backlog->file);
    buffer_free(&backlog->head);
    buffer_free(&backlog->tail);
    *backlog = (backlog_t){0};
}
