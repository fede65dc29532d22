#include "store/writer/guard.h"

train_status_t guard_open(guard_t *guard, const settings_t *settings, names_t *names,
                          publisher_t *publisher)
{
    const strings_t *rules = &settings->guard;
    guard->publisher = publisher;
    guard->patience = MAX(settings->guard_patience, 1);
    guard->skip_steps = rules->count ? settings->skip_steps : 0;
    if (!rules->count && (settings->skip_steps || settings->guard_patience))
        say("%s has no effect without --guard",
            settings->skip_steps ? "--skip-steps" : "--guard-patience");
    if (rules->count && !(guard->metrics = memory_zeroed(rules->count, sizeof *guard->metrics)))
        return FAIL_MEMORY();
    for (size_t i = 0; i < rules->count; i++) {
        guarded_t *metric = &guard->metrics[i];
        metric->rule = rules->all[i];
        guard_rule_parse(metric->rule, &metric->watch.rule);
        const char *name = metric->watch.rule.metric.text;
        train_status_t status = names_intern(names, name, strlen(name), &metric->name);
        if (status != TRAIN_OK)
            return FAIL(status, "--guard: %s", train_last_error());
    }
    guard->count = rules->count;
    return TRAIN_OK;
}

json_t *guard_save(const guard_t *guard)
{
    json_auto_t *saved = json_object();
    for (size_t i = 0; i < guard->count; i++) {
        const guarded_t *metric = &guard->metrics[i];
        const bad_run_t *bad = &metric->bad;
        json_t *state =
            json_pack("{so sI sI si sb so}", "recent", metric_watch_save(&metric->watch), "bad",
                      (json_int_t)bad->count, "step", (json_int_t)bad->step, "rank", bad->rank,
                      "spike", bad->is_spike, "text", json_text(bad->text));
        if (json_object_set_new(saved, metric->rule, state))
            return NULL;
    }
    return json_incref(saved);
}

void guard_restore(guard_t *guard, const json_t *saved)
{
    for (size_t i = 0; i < guard->count; i++) {
        guarded_t *metric = &guard->metrics[i];
        const json_t *state = json_object_get(saved, metric->rule);
        metric_watch_restore(&metric->watch, json_object_get(state, "recent"));
        metric->bad = (bad_run_t){.count = json_get_int(state, "bad", 0),
                                  .step = json_get_int(state, "step", 0),
                                  .rank = (int)json_get_int(state, "rank", NO_RANK),
                                  .is_spike = json_get_bool(state, "spike")};
        snprintf(metric->bad.text, sizeof metric->bad.text, "%s", json_get_text(state, "text", ""));
    }
}

/* A reduction such as the least may hide one rank's value; the spread does not. */
static bool is_sound(const row_value_t *value, double *odd, int *rank)
{
    *odd = value->nan_rank != NO_RANK ? NAN
           : !isfinite(value->max)    ? value->max
           : !isfinite(value->min)    ? value->min
                                      : value->value;
    *rank = value->nan_rank != NO_RANK ? value->nan_rank
            : !isfinite(value->max)    ? value->max_rank
            : !isfinite(value->min)    ? value->min_rank
                                       : NO_RANK;
    return isfinite(*odd);
}

/* Sets *found if it is. A late row has only some ranks' values, which no bound is meant for. */
static bool is_bad(guarded_t *metric, const row_head_t *head, const row_value_t *value,
                   bad_run_t *found)
{
    const guard_rule_t *rule = &metric->watch.rule;
    double odd, limit;
    int rank;
    if (!is_sound(value, &odd, &rank)) {
        *found = (bad_run_t){.step = head->at_step, .rank = rank};
        snprintf(found->text, sizeof found->text, "%.256s is %s%.32s", metric->name->text,
                 isnan(odd) ? "NaN" : "infinite",
                 rank < 0 ? "" : path_format(" on rank %d", rank).text);
        return true;
    }
    if (head->late || !metric_watch_exceeds(&metric->watch, value->value, &limit))
        return false;
    *found = (bad_run_t){.step = head->at_step, .rank = NO_RANK, .is_spike = true};
    path_t basis = path_format(" (%s times its recent median)", number_brief(rule->bound).text);
    snprintf(found->text, sizeof found->text, "%.256s is %.24s, %s %.24s%.60s", metric->name->text,
             number_brief(value->value).text,
             value->value == limit ? "at"
             : rule->sign == '>'   ? "over"
                                   : "under",
             number_brief(limit).text, rule->is_multiple ? basis.text : "");
    return true;
}

static path_t describe_skip(const guard_t *guard, int64_t first_skipped)
{
    if (guard->skipped_steps)
        return path_format("; the data of steps %" PRId64 " to %" PRId64 " is left out from now on",
                           first_skipped, guard->cause.step);
    return path_format("%s", guard->skip_steps ? "; no data can be left out, as the program does "
                                                 "not call train_data_step"
                                               : "");
}

/* The skip comes last: with the checkpoints after it still in place, it would mix two orders. */
static void trip(guard_t *guard, const bad_run_t *cause, trial_record_t *record)
{
    guard->cause = *cause;
    int64_t first_skipped = MAX(cause->step - guard->skip_steps + 1, record_origin_step(record));
    if (guard->skip_steps && atomic_load(&guard->has_data_steps))
        guard->skipped_steps = MAX(cause->step - first_skipped + 1, 0);
    path_t run = path_format(", and was bad %" PRId64 " times in a row", cause->count);
    snprintf(guard->message, sizeof guard->message, "%s, first in step %" PRId64 "%.60s%.200s",
             cause->text, cause->step, cause->count > 1 ? run.text : "",
             describe_skip(guard, first_skipped).text);
    const json_t *place = json_array_get(record->ranks, (size_t)cause->rank);
    snprintf(guard->host.text, sizeof guard->host.text, "%s", json_get_text(place, "host", ""));

    divergence_t divergence = {cause->step, MIN(atomic_load(&guard->finite_step), cause->step - 1),
                               guard->skipped_steps ? first_skipped : INT64_MAX, guard->message};
    train_status_t status = publisher_note_divergence(guard->publisher, divergence);
    if (status == TRAIN_OK && guard->skipped_steps)
        status = skips_add(&record->skips, first_skipped, guard->skipped_steps);
    if (error_report(status) != TRAIN_OK)
        guard->skipped_steps = 0;
    atomic_store(&guard->has_tripped, true);
}

bool guard_check(guard_t *guard, const row_t *row, trial_record_t *record)
{
    if (atomic_load(&guard->has_tripped))
        return false;
    bool has_any = false;
    for (size_t i = 0; i < guard->count; i++) {
        guarded_t *metric = &guard->metrics[i];
        const row_value_t *value = row_find(row, metric->name);
        bad_run_t found;
        if (!value)
            continue;
        has_any = metric->was_logged = true;
        if (!is_bad(metric, &row->head, value, &found)) {
            metric->bad.count *= row->head.late;
            continue;
        }
        if (!metric->bad.count)
            metric->bad = found;
        if (++metric->bad.count >= guard->patience) {
            trip(guard, &metric->bad, record);
            return true;
        }
    }
    if (has_any && !row->head.late && !guard_has_doubts(guard))
        atomic_store(&guard->finite_step, row->head.at_step);
    guard_count_row(guard, row);
    return false;
}

bool guard_has_doubts(const guard_t *guard)
{
    for (size_t i = 0; i < guard->count; i++)
        if (guard->metrics[i].bad.count)
            return true;
    return false;
}

train_status_t guard_allow_checkpoint(const guard_t *guard)
{
    return atomic_load(&guard->has_tripped) ? FAIL(TRAIN_ERR_STATE, "%s", guard->message)
                                            : TRAIN_OK;
}

failure_t *guard_failure(const guard_t *guard)
{
    const bad_run_t *cause = &guard->cause;
    if (!atomic_load(&guard->has_tripped))
        return NULL;
    failure_t *failure = failure_create(cause->is_spike ? FAILURE_SPIKE : FAILURE_NAN, cause->rank,
                                        *guard->host.text ? guard->host.text : NULL, cause->step);
    if (failure) {
        string_assign(&failure->message, guard->message);
        failure->skipped_steps = guard->skipped_steps;
    }
    return failure;
}
