#include "store/file_names.h"
#include "store/rows/history.h"

void attachment_format_line(buffer_t *out, const row_head_t *head, const name_t *name,
                            const attachment_t *attachment)
{
    row_format_head(out, head);
    buffer_append_text(out, ",\"name\":");
    buffer_append(out, name->key, name->key_length - 1U);
    attachment_format(out, attachment);
    buffer_append_text(out, "}\n");
}

static train_status_t index_new_lines(attachment_history_t *history)
{
    path_t path = path_join(history->directory, SUMMARIES_FILE);
    if (!file_is_open(&history->file)) {
        if (!path_exists(path.text))
            return TRAIN_OK;
        TRY(file_open(&history->file, path.text, O_RDONLY));
        history->lines = (line_reader_t){.file = &history->file, .end = UINT64_MAX};
    }
    history->index.count = history->index.taken = 0;
    for (;;) {
        line_t line;
        row_head_t head;
        TRY(line_reader_next(&history->lines, &line));
        if (!line.text)
            break;
        if (row_parse_head(&head, line.text, line.size) == TRAIN_OK)
            TRY(line_index_add(&history->index, head.step, line));
    }
    line_index_sort(&history->index);
    return TRAIN_OK;
}

static train_status_t take_line(attachment_history_t *history, line_t line)
{
    json_auto_t *parsed = NULL;
    if (json_read(line.text, line.size, JSON_DECODE_INT_AS_REAL, NULL, &parsed) == TRAIN_ERR_MEMORY)
        return TRAIN_ERR_MEMORY;
    const char *text = json_get_text(parsed, "name", "");
    const name_t *name;
    if (row_parse_head(&history->head, line.text, line.size) == TRAIN_OK
        && names_intern(history->names, text, strlen(text), &name) == TRAIN_OK)
        attachments_add_parsed(&history->attachments, name->id, parsed);
    return TRAIN_OK;
}

train_status_t attachment_history_next(attachment_history_t *history, bool *found)
{
    attachments_clear(&history->attachments);
    if (!line_index_peek(&history->index))
        TRY(index_new_lines(history));
    const indexed_line_t *next = line_index_peek(&history->index);
    *found = next != NULL;
    for (int64_t step = next ? next->step : 0; next && next->step == step;
         next = line_index_peek(&history->index)) {
        line_t line;
        TRY(line_index_take(&history->index, &history->file, &history->text, &line));
        TRY(take_line(history, line));
    }
    return TRAIN_OK;
}

void attachment_history_close(attachment_history_t *history)
{
    file_close(&history->file, TRAIN_ERR_IO);
    line_reader_free(&history->lines);
    free(history->index.all);
    buffer_free(&history->text);
    attachments_free(&history->attachments);
    *history = (attachment_history_t){0};
}
