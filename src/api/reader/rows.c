#include "api/reader/reader.h"
#include "store/file_names.h"

static train_status_t open_history(train_rows_t *rows)
{
    const char *directory = rows->trial->info.directory;
    if (rows->history || !path_exists(path_join(directory, RESULTS_FILE).text))
        return TRAIN_OK;
    return history_open(directory, &rows->trial->record, rows->names, &rows->history);
}

train_status_t train_rows_open(const train_trial_t *trial, train_rows_t **out)
{
    if (!trial || !out)
        return FAIL(TRAIN_ERR_ARGUMENT, "train_rows_open: an argument is NULL");
    train_rows_t *rows = memory_zeroed(1, sizeof *rows);
    if (rows)
        *rows = (train_rows_t){.names = names_create(), .trial = trial};
    train_status_t status = rows && rows->names ? open_history(rows) : FAIL_MEMORY();
    if (status != TRAIN_OK)
        train_rows_close(rows);
    *out = status == TRAIN_OK ? rows : NULL;
    return status;
}

void train_rows_close(train_rows_t *rows)
{
    if (!rows)
        return;
    history_close(rows->history);
    names_destroy(rows->names);
    free(rows);
}

train_status_t train_rows_next(train_rows_t *rows, const train_row_t **row)
{
    if (!rows || !row)
        return FAIL(TRAIN_ERR_ARGUMENT, "train_rows_next: an argument is NULL");
    *row = NULL;
    TRY(open_history(rows));
    if (!rows->history)
        return TRAIN_OK;
    /* A line may hold nothing but a checkpoint's name. */
    do
        TRY((rows->past_end ? history_next_added : history_next)(rows->history, &rows->current));
    while (rows->current && !rows->current->count);
    rows->past_end |= !rows->current;
    if (!rows->current)
        return TRAIN_OK;
    const row_head_t *head = &rows->current->head;
    rows->row = (train_row_t){head->step, head->iteration, (double)head->timestamp_ms / 1000,
                              (double)head->time_total_ms / 1000, rows->current->count};
    *row = &rows->row;
    return TRAIN_OK;
}

static const train_value_t *present(train_rows_t *rows, const row_value_t *value)
{
    if (!value)
        return NULL;
    rows->value = (train_value_t){value->name->text, value->value,   value->min,   value->max,
                                  value->std,        value->weight,  value->ranks, value->min_rank,
                                  value->max_rank,   value->nan_rank};
    return &rows->value;
}

const train_value_t *train_rows_value(train_rows_t *rows, size_t index)
{
    return rows && rows->current && index < rows->current->count
               ? present(rows, &rows->current->values[index])
               : NULL;
}

const train_value_t *train_rows_find(train_rows_t *rows, const char *text)
{
    const name_t *name =
        rows && rows->current && text ? names_find(rows->names, text, strlen(text)) : NULL;
    return name ? present(rows, row_find(rows->current, name)) : NULL;
}

uint64_t train_rows_damaged(const train_rows_t *rows)
{
    return rows && rows->history ? history_damage(rows->history).lines : 0;
}
