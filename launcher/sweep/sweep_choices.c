/* The values of a sweep's points. Random ones follow from the seed. Those of a searcher that learns
 * are kept in the sweep's directory, a file for each point, so that a resume finds them again. */
#include "sweep/sweep.h"
#include "tools/memory.h"
#include "tune/distributions.h"

enum {
    TRIES_FOR_NEW_VALUES = 200
};

static path_t choice_path(const sweep_t *sweep, int64_t point)
{
    return path_format("%s/choice_%05" PRId64 ".json", sweep->directory.text, point);
}

static int64_t count_points(const sweep_t *sweep)
{
    return sweep->count / sweep->repeats;
}

static observation_t observe(const sweep_t *sweep, int64_t point)
{
    AUTO_FREE standing_t *seeds = or_die(memory_zeroed((size_t)sweep->repeats, sizeof *seeds));
    size_t count = 0;
    for (int64_t index = point * sweep->repeats; index < (point + 1) * sweep->repeats; index++)
        if (trial_status_is_success(sweep->trials[index].status)
            || sweep->trials[index].status == TRIAL_FAILED)
            seeds[count++] = sweep->trials[index].standing;
    standings_rank(seeds, count, &sweep->goal);
    fate_t fate = !count || seeds->course == COURSE_OPEN ? FATE_RUNNING
                  : seeds->course == COURSE_RUN          ? FATE_FINISHED
                  : seeds->course == COURSE_STOPPED      ? FATE_STOPPED
                                                         : FATE_FAILED;
    return (observation_t){sweep->points[point].place, fate,
                           fate <= FATE_STOPPED ? -seeds->merit : 0, seeds->steps};
}

static study_t study_of(const sweep_t *sweep)
{
    const space_t *space = &sweep->file.space;
    axis_t *axes = or_die(memory_zeroed(space->count + 1, sizeof *axes));
    observation_t *all = or_die(memory_zeroed((size_t)count_points(sweep), sizeof *all));
    study_t study = {axes, space->count, all, 0, sweep->seed};
    for (size_t d = 0; d < space->count; d++) {
        const domain_t *domain = &space->all[d];
        axes[d] = (axis_t){domain_levels(domain), domain_is_list(domain), domain->parent,
                           domain->parent ? space_parent_of(space, d) : 0, domain->option};
    }
    for (int64_t point = 0; point < count_points(sweep); point++)
        if (sweep->points[point].place)
            all[study.count++] = observe(sweep, point);
    return study;
}

static void study_free(study_t *study)
{
    free((axis_t *)study->axes);
    free((observation_t *)study->all);
}

static json_t *values_at(const space_t *space, const double *place)
{
    json_t *values = or_die(json_array());
    for (size_t d = 0; d < space->count; d++)
        json_array_append_new(
            values, place[d] == UNUSED_PLACE ? json_null() : domain_at(&space->all[d], place[d]));
    return values;
}

static bool has_been_tried(const sweep_t *sweep, const double *place)
{
    json_auto_t *values = values_at(&sweep->file.space, place);
    for (int64_t point = 0; point < count_points(sweep); point++)
        if (json_equal(sweep->points[point].values, values))
            return true;
    return false;
}

/* To a searcher a rounded range is continuous, so a new place may come to old values. */
static void avoid_repeat(const sweep_t *sweep, const study_t *study, int64_t point, double *place)
{
    const space_t *space = &sweep->file.space;
    uint64_t state = random_stream(~sweep->seed, point);
    bool is_rounded = false;
    for (size_t d = 0; d < space->count; d++)
        is_rounded |= space->all[d].q != NULL;
    for (int i = 0; is_rounded && i < TRIES_FOR_NEW_VALUES && has_been_tried(sweep, place); i++) {
        size_t d = random_below(&state, space->count);
        place[d] = axis_snap(&study->axes[d], random_share(&state));
        study_settle(study, &state, place);
    }
}

train_status_t sweep_choose(sweep_t *sweep, int64_t index)
{
    const space_t *space = &sweep->file.space;
    int64_t point = index / sweep->repeats;
    sweep_point_t *own = &sweep->points[point];
    if (own->values)
        return TRAIN_OK;
    AUTO_FREE double *place = or_die(memory_zeroed(space->count + 1, sizeof *place));
    AUTO(study_free) study_t study = study_of(sweep);
    TRY(study_suggest(&study, sweep->file.searcher->propose, place));
    avoid_repeat(sweep, &study, point, place);
    json_auto_t *values = or_die(values_at(space, place)),
                *choice = or_die(json_pack("{s[] s[]}", "point", "values"));
    for (size_t d = 0; d < space->count; d++) {
        json_auto_t *named = json_pack("{sO}", space->all[d].name, json_array_get(values, d)),
                    *hidden = or_die(secrets_hidden_copy(named));
        json_array_append_new(json_object_get(choice, "point"), json_real(place[d]));
        json_array_append(json_object_get(choice, "values"),
                          json_object_get(hidden, space->all[d].name));
    }
    TRY(*sweep->directory.text ? json_store(choice_path(sweep, point).text, choice, true)
                               : TRAIN_OK);
    own->values = json_incref(values);
    SWAP(own->place, place);
    return TRAIN_OK;
}

static void load_choice(sweep_t *sweep, int64_t point)
{
    size_t dimensions = sweep->file.space.count;
    sweep_point_t *own = &sweep->points[point];
    json_auto_t *choice = NULL;
    if (json_load_object(choice_path(sweep, point).text, &choice) != TRAIN_OK
        || json_array_size(json_object_get(choice, "point")) != dimensions
        || json_array_size(json_object_get(choice, "values")) != dimensions)
        return;
    own->values = json_incref(json_object_get(choice, "values"));
    own->place = or_die(memory_zeroed(dimensions + 1, sizeof *own->place));
    FOR_EACH_ITEM (json_object_get(choice, "point"), d, place)
        own->place[d] = json_number_value(place) == UNUSED_PLACE
                            ? UNUSED_PLACE
                            : axis_snap(&(axis_t){0}, json_number_value(place));
    json_auto_t *derived = or_die(values_at(&sweep->file.space, own->place));
    FOR_EACH_ITEM (derived, d, value)
        if (secrets_were_hidden_in(json_array_get(own->values, d)))
            json_array_set(own->values, d, value);
}

void sweep_load_choices(sweep_t *sweep)
{
    const sweep_file_t *file = &sweep->file;
    json_auto_t *drawn = file->searcher->draw ? or_die(file->searcher->draw(
                             &file->space, sweep->seed, count_points(sweep), sweep->may_repeat))
                                              : NULL;
    for (int64_t point = 0; point < count_points(sweep); point++) {
        if (drawn)
            sweep->points[point].values = json_incref(json_array_get(drawn, (size_t)point));
        else if (*sweep->directory.text)
            load_choice(sweep, point);
    }
}

/* The standard error of a point's mean, from the spread of the seeds of the best few. */
static double noise_of_seeds(const sweep_t *sweep)
{
    enum {
        MOST_POINTS = 5
    };
    size_t count, used = 0;
    AUTO_FREE standing_t *ranked = sweep_rank(sweep, &count);
    double squares = 0;
    for (; used < MIN(count, (size_t)(MOST_POINTS * sweep->repeats))
           && ranked[used].course == COURSE_RUN;
         used++)
        squares += pow(ranked[used].score - ranked[used].mean, 2);
    return used ? sqrt(squares / (double)used / (double)(sweep->repeats - 1)) : NAN;
}

double sweep_noise(const sweep_t *sweep)
{
    if (sweep->repeats > 1)
        return noise_of_seeds(sweep);
    if (sweep->file.searcher != &auto_searcher)
        return NAN;
    AUTO(study_free) study_t study = study_of(sweep);
    return study_noise(&study);
}

const json_t *sweep_trial_values(const sweep_t *sweep, int64_t index)
{
    return sweep->points[index / sweep->repeats].values;
}

json_t *sweep_trial_tree(const sweep_t *sweep, int64_t index)
{
    json_t *tree = or_die(space_fill(&sweep->file.space, sweep_trial_values(sweep, index)));
    json_object_update(tree, json_array_get(sweep->file.repeats, (size_t)(index % sweep->repeats)));
    return tree;
}

json_t *sweep_trial_params(const sweep_t *sweep, int64_t index)
{
    json_auto_t *tree = sweep_trial_tree(sweep, index);
    return space_flatten(tree);
}
