/* Reads summaries.json back: a step's histograms and texts at a time, merged, in rising order. */
#pragma once

#include "formats/attachments/attachment.h"
#include "formats/row.h"
#include "store/rows/line_reader.h"

/* Zero all but the first two fields. */
typedef struct attachment_history {
    const char *directory;
    names_t *names;

    file_t file;
    line_reader_t lines;
    line_index_t index;
    buffer_t text;

    row_head_t head; /* these two are the result of the latest call */
    attachments_t attachments;
} attachment_history_t;

/* Sets *found to false at the end, from where it goes on if lines are added. It skips damaged ones.
 */
train_status_t attachment_history_next(attachment_history_t *history, bool *found);
void attachment_history_close(attachment_history_t *history);

/* Appends a line of that file. */
void attachment_format_line(buffer_t *out, const row_head_t *head, const name_t *name,
                            const attachment_t *attachment);
