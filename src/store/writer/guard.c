#include "store/writer/guard.h"

#include "store/checkpoint/checkpoint.h"
#include "store/file_names.h"

train_status_t guard_open(guard_t *guard, const strings_t *metrics, names_t *names)
{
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

static train_status_t set_aside_from(const char *trial_dir, int64_t step)
{
    strings_auto_t names = {0};
    bool has_moved = false;
    TRY(checkpoint_list(trial_dir, &names));
    for (size_t i = names.count; i-- > 0;) {
        manifest_auto_t manifest = {0};
        if (manifest_load(path_join(trial_dir, names.all[i]).text, &manifest) != TRAIN_OK)
            continue;
        if (manifest.step < step)
            break;
        TRY(checkpoint_set_aside(trial_dir, names.all[i], DIVERGED_PREFIX));
        has_moved = true;
    }
    return has_moved ? path_sync(trial_dir) : TRAIN_OK;
}

static void trip(guard_t *guard, const char *trial_dir, const trial_record_t *record)
{
    const json_t *place = json_array_get(record->ranks, (size_t)guard->rank);
    snprintf(guard->host.text, sizeof guard->host.text, "%s", json_get_text(place, "host", ""));
    pthread_mutex_lock(&guard->checkpoints);
    error_report(set_aside_from(trial_dir, guard->step));
    atomic_store(&guard->has_tripped, true);
    pthread_mutex_unlock(&guard->checkpoints);
}

bool guard_check(guard_t *guard, const row_t *row, const char *trial_dir,
                 const trial_record_t *record)
{
    if (atomic_load(&guard->has_tripped))
        return false;
    bool has_any = false;
    for (struct guarded *metric = guard->metrics; metric && metric < guard->metrics + guard->count;
         metric++) {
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
        trip(guard, trial_dir, record);
        return true;
    }
    if (has_any && !row->head.late)
        atomic_store(&guard->finite_step, row->head.at_step);
    return false;
}

train_status_t guard_allow_checkpoint(const guard_t *guard, int64_t step)
{
    return atomic_load(&guard->has_tripped) && step >= guard->step
               ? FAIL(TRAIN_ERR_STATE, "%s", guard->message)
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

void guard_warn_of_unlogged(const guard_t *guard)
{
    for (size_t i = 0; i < guard->count; i++)
        if (!guard->metrics[i].was_logged)
            say("--guard %s had no effect: the program logged no metric of that name",
                guard->metrics[i].name->text);
}
