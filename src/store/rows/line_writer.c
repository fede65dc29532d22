#include "store/rows/line_writer.h"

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
    train_status_t status = file_write(&lines->file, lines->pending.data, lines->pending.size);
    if (status != TRAIN_OK) {
        lines->torn = true;
        mend(lines);
        return status;
    }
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
    return file_is_open(&lines->file) ? file_sync(&lines->file) : TRAIN_OK;
}

void line_writer_close(line_writer_t *lines)
{
    file_close(&lines->file, TRAIN_ERR_IO);
    buffer_free(&lines->pending);
}
