/* The values of a sweep's trials. Random ones follow from the seed. Those of a searcher that learns
 * are kept in the sweep's directory, a file for each trial, so that a resume finds them again. */
#include "sweep/sweep.h"
#include "tools/memory.h"
#include "tune/distributions.h"

enum {
    TRIES_FOR_NEW_VALUES = 200
};

static path_t choice_path(const sweep_t *sweep, int64_t index)
{
    return path_format("%s/choice_%05" PRId64 ".json", sweep->directory.text, index);
}

static observation_t observe(const sweep_t *sweep, const sweep_trial_t *trial)
{
    double loss = text_equals(sweep->file.mode, "max") ? -trial->score : trial->score;
    fate_t fate = trial->status == TRIAL_FAILED             ? FATE_FAILED
                  : !trial_status_is_success(trial->status) ? FATE_RUNNING
                  : !isfinite(loss)                         ? FATE_FAILED
                  : trial->status == TRIAL_STOPPED          ? FATE_STOPPED
                                                            : FATE_FINISHED;
    return (observation_t){trial->point, fate, fate <= FATE_STOPPED ? loss : 0, trial->steps};
}

static train_status_t suggest(const sweep_t *sweep, double *point)
{
    const space_t *space = &sweep->file.space;
    AUTO_FREE axis_t *axes = or_die(memory_zeroed(space->count + 1, sizeof *axes));
    AUTO_FREE observation_t *all = or_die(memory_zeroed((size_t)sweep->count, sizeof *all));
    study_t study = {axes, space->count, all, 0, sweep->seed};
    for (size_t d = 0; d < space->count; d++)
        axes[d] = (axis_t){domain_levels(&space->all[d]), domain_is_list(&space->all[d])};
    for (int64_t index = 0; index < sweep->count; index++)
        if (sweep->trials[index].point)
            all[study.count++] = observe(sweep, &sweep->trials[index]);
    return study_suggest(&study, sweep->file.searcher->propose, point);
}

static json_t *values_at(const space_t *space, const double *point)
{
    json_t *values = or_die(json_array());
    for (size_t d = 0; d < space->count; d++)
        json_array_append_new(values, domain_at(&space->all[d], point[d]));
    return values;
}

static bool has_been_tried(const sweep_t *sweep, const double *point)
{
    json_auto_t *values = values_at(&sweep->file.space, point);
    for (int64_t index = 0; index < sweep->count; index++)
        if (json_equal(sweep->trials[index].values, values))
            return true;
    return false;
}

/* To a searcher a rounded range is continuous, so a new point may come to old values. */
static void avoid_repeat(const sweep_t *sweep, int64_t index, double *point)
{
    const space_t *space = &sweep->file.space;
    uint64_t state = random_stream(~sweep->seed, index);
    bool is_rounded = false;
    for (size_t d = 0; d < space->count; d++)
        is_rounded |= space->all[d].q != NULL;
    for (int i = 0; is_rounded && i < TRIES_FOR_NEW_VALUES && has_been_tried(sweep, point); i++) {
        size_t d = random_below(&state, space->count);
        point[d] = axis_snap(&(axis_t){domain_levels(&space->all[d]), false}, random_share(&state));
    }
}

train_status_t sweep_choose(sweep_t *sweep, int64_t index)
{
    const space_t *space = &sweep->file.space;
    sweep_trial_t *trial = &sweep->trials[index];
    if (sweep->file.searcher->draw || trial->values)
        return TRAIN_OK;
    AUTO_FREE double *point = or_die(memory_zeroed(space->count + 1, sizeof *point));
    TRY(suggest(sweep, point));
    avoid_repeat(sweep, index, point);
    json_auto_t *values = or_die(values_at(space, point)),
                *choice = or_die(json_pack("{s[] s[]}", "point", "values"));
    for (size_t d = 0; d < space->count; d++) {
        json_auto_t *named = json_pack("{sO}", space->all[d].name, json_array_get(values, d)),
                    *hidden = or_die(secrets_hidden_copy(named));
        json_array_append_new(json_object_get(choice, "point"), json_real(point[d]));
        json_array_append(json_object_get(choice, "values"),
                          json_object_get(hidden, space->all[d].name));
    }
    TRY(*sweep->directory.text ? json_store(choice_path(sweep, index).text, choice, true)
                               : TRAIN_OK);
    trial->values = json_incref(values);
    SWAP(trial->point, point);
    return TRAIN_OK;
}

void sweep_load_choices(sweep_t *sweep)
{
    size_t dimensions = sweep->file.space.count;
    for (int64_t index = 0; sweep->file.searcher->propose && index < sweep->count; index++) {
        sweep_trial_t *trial = &sweep->trials[index];
        json_auto_t *choice = NULL;
        if (json_load_object(choice_path(sweep, index).text, &choice) != TRAIN_OK
            || json_array_size(json_object_get(choice, "point")) != dimensions
            || json_array_size(json_object_get(choice, "values")) != dimensions)
            continue;
        trial->values = json_incref(json_object_get(choice, "values"));
        trial->point = or_die(memory_zeroed(dimensions + 1, sizeof *trial->point));
        FOR_EACH_ITEM (json_object_get(choice, "point"), d, place)
            trial->point[d] = axis_snap(&(axis_t){0}, json_number_value(place));
        json_auto_t *derived = or_die(values_at(&sweep->file.space, trial->point));
        FOR_EACH_ITEM (derived, d, value)
            if (secrets_were_hidden_in(json_array_get(trial->values, d)))
                json_array_set(trial->values, d, value);
    }
}

json_t *sweep_trial_values(const sweep_t *sweep, int64_t index)
{
    const sweep_file_t *file = &sweep->file;
    return file->searcher->draw ? file->searcher->draw(&file->space, sweep->seed, index)
                                : json_incref(sweep->trials[index].values);
}

json_t *sweep_trial_params(const sweep_t *sweep, int64_t index)
{
    json_auto_t *values = sweep_trial_values(sweep, index);
    return space_fill_flat(&sweep->file.space, values);
}
