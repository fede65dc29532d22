#include "store/writer/guard.h"

/* A name that is nearly one of the program's is doubted once a whole step has been seen. Any other
 * may be that of an evaluation. */
enum {
    ROWS_TO_DOUBT_NEAR_NAME = 2,
    ROWS_TO_DOUBT_ANY_NAME = 100,
    MOST_SLIPS = 2
};

train_status_t guard_open(guard_t *guard, const strings_t *metrics, names_t *names,
                          publisher_t *publisher)
{
    guard->publisher = publisher;
    if (metrics->count && !(guard->metrics = memory_zeroed(metrics->count, sizeof *guard->metrics)))
        return FAIL_MEMORY();
    for (size_t i = 0; i < metrics->count; i++) {
        train_status_t status =
            names_intern(names, metrics->all[i], strlen(metrics->all[i]), &guard->metrics[i].name);
        if (status != TRAIN_OK)
            return FAIL(status, "--guard: %s", train_last_error());
    }
    guard->count = metrics->count;
    return TRAIN_OK;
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

static void trip(guard_t *guard, const trial_record_t *record)
{
    const json_t *place = json_array_get(record->ranks, (size_t)guard->rank);
    snprintf(guard->host.text, sizeof guard->host.text, "%s", json_get_text(place, "host", ""));
    error_report(publisher_note_divergence(guard->publisher, guard->step, guard->message));
    atomic_store(&guard->has_tripped, true);
}

static bool ends_with(const name_t *name, const name_t *end)
{
    return name->length > end->length
           && strcasecmp(name->text + name->length - end->length, end->text) == 0;
}

static void look_for_near_names(guard_t *guard, const row_t *row)
{
    for (size_t i = 0; i < guard->count; i++) {
        struct guarded *metric = &guard->metrics[i];
        bool is_open = !metric->was_logged && !metric->near;
        for (size_t place = 0; is_open && place < row->count; place++) {
            const name_t *name = row->values[place].name;
            if (text_distance(name->text, metric->name->text) <= MOST_SLIPS
                || ends_with(name, metric->name) || ends_with(metric->name, name)) {
                metric->near = name;
                break;
            }
        }
    }
}

static void warn_of_unlogged(guard_t *guard, bool only_near_names, bool at_end)
{
    for (size_t i = 0; i < guard->count; i++) {
        struct guarded *metric = &guard->metrics[i];
        if (metric->was_logged || (metric->is_missed && !at_end)
            || (only_near_names && !metric->near))
            continue;
        metric->is_missed = true;
        say("--guard %s %s: the program %s no metric of that name%s", metric->name->text,
            at_end ? "had no effect" : "has no effect so far", at_end ? "logged" : "has logged",
            metric->near ? path_format("; did you mean %.256s?", metric->near->text).text : "");
    }
}

void guard_warn_of_unlogged(guard_t *guard, bool at_end)
{
    if (guard->rows || at_end)
        warn_of_unlogged(guard, false, at_end);
}

bool guard_check(guard_t *guard, const row_t *row, const trial_record_t *record)
{
    if (atomic_load(&guard->has_tripped))
        return false;
    bool has_any = false;
    for (size_t i = 0; i < guard->count; i++) {
        struct guarded *metric = &guard->metrics[i];
        const row_value_t *value = row_find(row, metric->name);
        double odd;
        metric->was_logged |= value != NULL;
        has_any |= value != NULL;
        if (!value || is_sound(value, &odd, &guard->rank))
            continue;
        guard->step = row->head.at_step;
        snprintf(guard->message, sizeof guard->message, "%.256s is %s%.32s, first in step %" PRId64,
                 metric->name->text, isnan(odd) ? "NaN" : "infinite",
                 guard->rank < 0 ? "" : path_format(" on rank %d", guard->rank).text, guard->step);
        trip(guard, record);
        return true;
    }
    if (has_any && !row->head.late)
        atomic_store(&guard->finite_step, row->head.at_step);
    if (++guard->rows <= ROWS_TO_DOUBT_NEAR_NAME)
        look_for_near_names(guard, row);
    if (guard->rows == ROWS_TO_DOUBT_NEAR_NAME || guard->rows == ROWS_TO_DOUBT_ANY_NAME)
        warn_of_unlogged(guard, guard->rows == ROWS_TO_DOUBT_NEAR_NAME, false);
    return false;
}

train_status_t guard_allow_checkpoint(const guard_t *guard)
{
    return atomic_load(&guard->has_tripped) ? FAIL(TRAIN_ERR_STATE, "%s", guard->message)
                                            : TRAIN_OK;
}

failure_t *guard_failure(const guard_t *guard)
{
    failure_t *failure =
        atomic_load(&guard->has_tripped) ? failure_create(
            FAILURE_NAN, guard->rank, *guard->host.text ? guard->host.text : NULL, guard->step)
                                         : NULL;
    if (failure)
        string_assign(&failure->message, guard->message);
    return failure;
}
