#include "tune/pruner.h"

const pruner_t *const pruners[] = {&asha_pruner, NULL};

train_status_t pruner_run_open(pruner_run_t *run, const pruning_t *pruning, names_t *names)
{
    if (!pruning || !pruning->metric)
        return TRAIN_OK;
    run->pruning = pruning;
    for (const pruner_t *const *each = pruners; *each && !run->pruner; each++)
        run->pruner = text_equals(pruning->pruner, (*each)->name) ? *each : NULL;
    return names_intern(names, pruning->metric, strlen(pruning->metric), &run->metric);
}

void pruner_run_observe(void *data, const row_t *row)
{
    pruner_run_t *run = data;
    const row_value_t *score = row_find(row, run->metric);
    if (!score || (run->reports && row->head.step <= run->last_step) || atomic_load(&run->decision))
        return;
    run->last_step = row->head.step;
    const pruning_t *pruning = run->pruning;
    bool keeps_earlier = pruning->scores_best && run->reports
                         && (text_equals(pruning->mode, "max") ? run->score > score->value
                                                               : run->score < score->value);
    run->score = keeps_earlier ? run->score : score->value;
    train_stop_reason_t decision;
    if (error_report(run->pruner->decide(pruning, ++run->reports, run->score, &decision))
            == TRAIN_OK
        && !(decision == TRAIN_STOP_COMPLETE && pruning->runs_to_end))
        atomic_store(&run->decision, decision);
}

int64_t pruner_run_next_decision(const pruner_run_t *run, int64_t reports)
{
    return run->pruner ? run->pruner->next_decision(run->pruning, reports) : INT64_MAX;
}
