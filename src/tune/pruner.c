#include "tune/pruner.h"

#include "store/rows/history.h"

void referee_see(referee_t *referee, const row_t *row, const names_t *names)
{
    const char *metric = referee->rule.metric;
    const name_t *name = metric ? names_find(names, metric, strlen(metric)) : NULL;
    const row_value_t *score = name ? row_find(row, name) : NULL;
    if (!score || (referee->reports && row->head.step <= referee->last_step)
        || atomic_load(&referee->verdict))
        return;
    referee->last_step = row->head.step;
    train_stop_reason_t verdict;
    if (error_report(asha_judge(&referee->rule, ++referee->reports, score->value, &verdict))
        == TRAIN_OK)
        atomic_store(&referee->verdict, verdict);
}

train_status_t referee_catch_up(referee_t *referee, const char *directory, const json_t *record,
                                names_t *names)
{
    history_t *history;
    const row_t *row;
    if (!referee->rule.metric)
        return TRAIN_OK;
    TRY(history_open(directory, record, names, &history));
    train_status_t status;
    while ((status = history_next(history, &row)) == TRAIN_OK && row)
        referee_see(referee, row, names);
    history_close(history);
    referee->earlier_reports = referee->reports;
    return status;
}
