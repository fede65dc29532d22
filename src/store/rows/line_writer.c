#include "store/rows/line_writer.h"

enum {
    MOST_UNSYNCED_BYTES = 64 << 10
};

static train_status_t mend(line_writer_t *lines)
{
    if (lines->torn)
        TRY(file_truncate(&lines->file, lines->size));
    lines->torn = false;
    return TRAIN_OK;
}

/* For reading too: if the file loses its name, this is the only way to its lines. */
train_status_t line_writer_open(line_writer_t *lines)
{
    if (file_is_open(&lines->file))
        return TRAIN_OK;
    TRY(file_open(&lines->file, lines->path.text, O_RDWR | O_CREAT | O_APPEND));
    lines->file.size = lines->size; /* so that any difference shows as a change */
    return TRAIN_OK;
}

train_status_t line_writer_flush(line_writer_t *lines)
{
    TRY(mend(lines));
    if (!lines->pending.size)
        return TRAIN_OK;
    TRY(line_writer_open(lines));
    train_status_t status = file_append(&lines->file, lines->pending.data, lines->pending.size);
    if (status != TRAIN_OK) {
        lines->torn = true;
        mend(lines);
        return status;
    }
    if (lines->remembers && lines->unsynced_at + lines->unsynced.size == lines->size
        && lines->unsynced.size + lines->pending.size <= MOST_UNSYNCED_BYTES)
        buffer_append(&lines->unsynced, lines->pending.data, lines->pending.size);
    lines->size += lines->pending.size;
    lines->written_values += line_writer_discard(lines);
    return TRAIN_OK;
}

uint64_t line_writer_discard(line_writer_t *lines)
{
    uint64_t values = lines->pending_values;
    lines->pending_values = 0;
    buffer_clear(&lines->pending);
    return values;
}

train_status_t line_writer_sync(line_writer_t *lines)
{
    TRY(mend(lines));
    TRY(file_is_open(&lines->file) ? file_sync(&lines->file) : TRAIN_OK);
    buffer_clear(&lines->unsynced);
    lines->unsynced_at = lines->size;
    return TRAIN_OK;
}

train_status_t line_writer_carry(line_writer_t *lines, json_t **carried)
{
    if (!lines->remembers || lines->unsynced_at + lines->unsynced.size != lines->size)
        TRY(line_writer_sync(lines));
    lines->remembers = true;
    *carried = json_pack("{sI so}", "at", (json_int_t)lines->unsynced_at, "text",
                         json_text(buffer_text(&lines->unsynced)));
    return *carried && !lines->unsynced.failed ? TRAIN_OK : FAIL_MEMORY();
}

static train_status_t put_back(file_t *file, uint64_t at, const char *text)
{
    size_t size = strlen(text), got, same = 0;
    uint64_t file_bytes;
    AUTO_FREE char *found = memory_zeroed(size + 1, 1);
    TRY(found ? file_size(file, &file_bytes) : FAIL_MEMORY());
    TRY(file_read_at(file, at, found, size, &got));
    while (same < size && found[same] == text[same])
        same++;
    /* A file may have kept its size, and have zeros for what never reached it. */
    if (at > file_bytes || found[same])
        return TRAIN_OK;
    TRY(same < size ? file_write_at(file, at + same, text + same, size - same) : TRAIN_OK);
    return file_sync(file);
}

train_status_t lines_put_back(const char *path, const json_t *carried)
{
    const char *text = json_get_text(carried, "text", "");
    file_t file;
    if (!*text)
        return TRAIN_OK;
    TRY(file_open(&file, path, O_RDWR | O_CREAT | O_NOFOLLOW));
    return file_close(&file, put_back(&file, (uint64_t)json_get_int(carried, "at", 0), text));
}

void line_writer_close(line_writer_t *lines)
{
    file_close(&lines->file, TRAIN_ERR_IO);
    buffer_free(&lines->pending);
    buffer_free(&lines->unsynced);
}
