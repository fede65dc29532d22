#include "store/rows/history.h"

#include "store/file_names.h"

struct history {
    file_t file;
    line_reader_t lines;
    const trial_record_t *record;
    names_t *names;
    history_damage_t damage;

    bool ready;
    int64_t highest_step; /* among the lines in order so far */
    line_index_t strays;  /* the others */
    buffer_t stray_text;

    line_t ahead; /* the next line in order, if it has been read */
    row_head_t ahead_head;
    row_t row, line_row;
};

train_status_t history_open(const char *directory, const trial_record_t *record, names_t *names,
                            history_t **out)
{
    history_t *history = memory_zeroed(1, sizeof *history);
    if (!history)
        return FAIL_MEMORY();
    history->record = record;
    history->names = names;
    history->highest_step = INT64_MIN;
    history->lines.file = &history->file;
    train_status_t status =
        file_open(&history->file, path_join(directory, RESULTS_FILE).text, O_RDONLY);
    if (status == TRAIN_OK)
        status = file_size(&history->file, &history->lines.end);
    if (status == TRAIN_OK)
        *out = history;
    else
        history_close(history);
    return status;
}

void history_close(history_t *history)
{
    if (!history)
        return;
    file_close(&history->file, TRAIN_ERR_IO);
    line_reader_free(&history->lines);
    free(history->strays.all);
    buffer_free(&history->stray_text);
    row_free(&history->row);
    row_free(&history->line_row);
    free(history);
}

static void note_damage(history_t *history, uint64_t offset)
{
    if (!history->damage.lines++ || offset < history->damage.first_offset)
        history->damage.first_offset = offset;
}

/* Both passes call this on every line, and so agree. */
static bool is_in_order(history_t *history, const row_head_t *head)
{
    if (head->late || head->at_step != head->step || head->step < history->highest_step)
        return false;
    history->highest_step = head->step;
    return true;
}

static void finish_preparing(history_t *history)
{
    line_index_sort(&history->strays);
    history->damage.torn_bytes = history->lines.end - history->lines.next;
    history->lines.end = history->lines.next;
    history->highest_step = INT64_MIN;
    line_reader_seek(&history->lines, 0);
    history->ready = true;
}

train_status_t history_prepare(history_t *history, size_t bytes, bool *ready)
{
    uint64_t start = history->lines.next;
    while (!history->ready && history->lines.next - start < bytes) {
        line_t line;
        row_head_t head;
        TRY(line_reader_next(&history->lines, &line));
        if (!line.text) {
            finish_preparing(history);
        } else if (row_parse_head(&head, line.text, line.size) != TRAIN_OK) {
            note_damage(history, line.offset);
        } else if (!is_in_order(history, &head)) {
            TRY(line_index_add(&history->strays, head.step, line));
        }
    }
    *ready = history->ready;
    return TRAIN_OK;
}

static train_status_t read_ahead(history_t *history)
{
    while (!history->ahead.text) {
        line_t line;
        TRY(line_reader_next(&history->lines, &line));
        if (!line.text)
            break;
        if (row_parse_head(&history->ahead_head, line.text, line.size) == TRAIN_OK
            && is_in_order(history, &history->ahead_head))
            history->ahead = line;
    }
    return TRAIN_OK;
}

/* Parses a line into the row, or merges it in if *started. A damaged line changes nothing. */
static train_status_t take_line(history_t *history, line_t line, int64_t at_step, bool *started)
{
    int world_size = record_world_size_at(history->record, at_step);
    row_t *into = *started ? &history->line_row : &history->row;
    train_status_t status = row_parse(into, line.text, line.size, history->names, world_size);
    if (status == TRAIN_ERR_FORMAT) {
        note_damage(history, line.offset);
        return TRAIN_OK;
    }
    TRY(status);
    if (*started)
        return row_merge(&history->row, into, world_size);
    *started = true;
    return TRAIN_OK;
}

static void forget_digits(row_t *row)
{
    for (size_t i = 0; i < row->count; i++)
        row->values[i].digits = NULL;
}

static train_status_t take_lines_in_order(history_t *history, int64_t step, bool *started)
{
    while (history->ahead.text && history->ahead_head.step == step) {
        TRY(take_line(history, history->ahead, step, started));
        history->ahead.text = NULL;
        /* The row's digits lie in the window, which moves when it runs out. */
        const line_reader_t *lines = &history->lines;
        uint64_t window_start = lines->next - lines->used;
        size_t window_size = lines->window.size;
        TRY(read_ahead(history));
        if (lines->next - lines->used != window_start || lines->window.size != window_size)
            forget_digits(&history->row);
    }
    return TRAIN_OK;
}

static train_status_t take_strays(history_t *history, int64_t step, bool *started)
{
    for (const indexed_line_t *stray;
         (stray = line_index_peek(&history->strays)) && stray->step == step;) {
        line_t line;
        forget_digits(&history->row);
        TRY(line_index_take(&history->strays, &history->file, &history->stray_text, &line));
        row_head_t head = {0};
        row_parse_head(&head, line.text, line.size);
        TRY(take_line(history, line, head.at_step, started));
    }
    return TRAIN_OK;
}

train_status_t history_next(history_t *history, const row_t **row)
{
    bool ready, started = false;
    *row = NULL;
    TRY(history_prepare(history, SIZE_MAX, &ready));
    TRY(read_ahead(history));
    while (!started) {
        const indexed_line_t *stray = line_index_peek(&history->strays);
        if (!stray && !history->ahead.text)
            return TRAIN_OK;
        int64_t step = history->ahead.text ? history->ahead_head.step : INT64_MAX;
        if (stray && stray->step < step)
            step = stray->step;
        TRY(take_lines_in_order(history, step, &started));
        TRY(take_strays(history, step, &started));
    }
    *row = &history->row;
    return TRAIN_OK;
}

train_status_t history_next_added(history_t *history, const row_t **row)
{
    *row = NULL;
    history->lines.end = UINT64_MAX;
    for (bool started = false; !started;) {
        line_t line;
        row_head_t head = {0};
        TRY(line_reader_next(&history->lines, &line));
        if (!line.text)
            return TRAIN_OK;
        row_parse_head(&head, line.text, line.size);
        TRY(take_line(history, line, head.at_step, &started));
    }
    *row = &history->row;
    return TRAIN_OK;
}

history_damage_t history_damage(const history_t *history)
{
    return history->damage;
}
