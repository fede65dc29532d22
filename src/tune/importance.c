/* A search crowds its trials where they are good, so every parameter seems to go with the score
 * when it is looked at alone. This fits one model to them all, and asks how much that changes with
 * each. Ranks stand in for a parameter's values, so that its scale plays no part. */
#include "tune/importance.h"

#include "tune/distributions.h"
#include "tune/models/gaussian_process.h"

#define WILDEST 3.0

enum {
    FEWEST_POINTS = 8,
    POINTS_PER_PARAMETER = 3,
    SWAPS = 200
};

typedef struct survey {
    gaussian_process_t process;
    study_t study;
    axis_t axes[GP_MOST_AXES];
    const char *names[GP_MOST_AXES];
    const json_t *params[GP_MOST_POINTS];
    double points[GP_MOST_POINTS][GP_MOST_AXES];
} survey_t;

static bool is_evidence(const standing_t *trial)
{
    return trial->leads && trial->course != COURSE_OPEN && trial->course != COURSE_UNSCORED;
}

static int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* The scores are dealt out in the ranking's order, and a failed trial gets the worst. Past most of
 * them they grow only as their log, so that no wild trial decides it. */
static void take_scores(gaussian_process_t *process, const standing_t *const *taken)
{
    double losses[GP_MOST_POINTS] = {0};
    size_t count = 0;
    for (size_t i = 0; i < process->known; i++)
        if (taken[i]->course != COURSE_FAILED && isfinite(taken[i]->merit))
            losses[count++] = -taken[i]->merit / 2;
    qsort(losses, count, sizeof *losses, compare_doubles);
    double range = losses[MAX(count, 1) - 1] - *losses, usual = losses[count * 9 / 10] - *losses;
    double scale = usual > 0 ? usual : range > 0 ? range : 1;
    for (size_t i = 0; i < process->known; i++)
        process->values[i] =
            log1p(fmin(i < count ? (losses[i] - *losses) / scale : range / scale + 1, WILDEST));
}

/* Of too many, it takes some from all over the ranking. */
static void take_trials(survey_t *self, const standing_t *ranked, size_t count,
                        const json_t *params)
{
    gaussian_process_t *process = &self->process;
    const standing_t *taken[GP_MOST_POINTS];
    size_t all = 0;
    process->known = 0;
    for (size_t i = 0; i < count; i++)
        all += is_evidence(&ranked[i]);
    for (size_t i = 0, seen = 0; i < count; i++) {
        if (!is_evidence(&ranked[i]) || seen++ * GP_MOST_POINTS < process->known * all)
            continue;
        process->points[process->known] = self->points[process->known];
        self->params[process->known] = json_array_get(params, ranked[i].index);
        taken[process->known++] = &ranked[i];
    }
    process->count = process->known;
    take_scores(process, taken);
}

/* False if the parameter can tell nothing: it has one value, or is a label of each trial's own. */
static bool place_on_axis(survey_t *self, const char *name, axis_t *axis, double *places)
{
    const json_t *levels[GP_MOST_POINTS];
    size_t count = 0, known = self->process.known;
    *axis = (axis_t){0};
    for (size_t i = 0; i < known; i++) {
        const json_t *value = json_object_get(self->params[i], name);
        size_t level = 0;
        while (value && level < count && !json_same_value(levels[level], value))
            level++;
        if (value && level == count)
            levels[count++] = value;
        places[i] = value ? (double)level : UNUSED_PLACE;
        axis->is_conditional |= !value;
        axis->is_unordered |= value && !json_is_number(value);
    }
    for (size_t i = 0; i < known && !axis->is_unordered; i++) {
        size_t below = 0;
        for (size_t level = 0; places[i] != UNUSED_PLACE && level < count; level++)
            below +=
                json_number_value(levels[level]) < json_number_value(levels[(size_t)places[i]]);
        places[i] =
            places[i] == UNUSED_PLACE ? UNUSED_PLACE : ((double)below + 0.5) / (double)count;
    }
    return count > 1 && (!axis->is_unordered || count <= known / 2);
}

/* Adds to a set the names that differ between the trials of one point. */
static void find_repeated(const standing_t *ranked, size_t count, const json_t *params,
                          json_t *names)
{
    for (size_t i = 1; i < count; i++)
        FOR_EACH_MEMBER (ranked[i].leads ? NULL : json_array_get(params, ranked[i].index), name,
                         value)
            if (!json_same_value(
                    value, json_object_get(json_array_get(params, ranked[i - 1].index), name)))
                json_object_set_new(names, name, json_true());
}

static bool take_axes(survey_t *self, json_t *seen)
{
    size_t *count = &self->study.dimensions;
    for (size_t i = 0; i < self->process.known; i++) {
        FOR_EACH_MEMBER ((json_t *)self->params[i], name, unused) {
            double places[GP_MOST_POINTS];
            axis_t axis;
            if (json_object_get(seen, name) || json_object_set_new(seen, name, json_true()) != 0
                || !place_on_axis(self, name, &axis, places))
                continue;
            if (*count == GP_MOST_AXES)
                return false;
            for (size_t point = 0; point < self->process.known; point++)
                self->points[point][*count] = places[point];
            self->names[*count] = name;
            self->axes[(*count)++] = axis;
        }
    }
    return true;
}

/* How much the model's value changes when a trial is given another's place on that axis. */
static double effect_of(const survey_t *self, size_t axis, const double *means)
{
    size_t known = self->process.known;
    uint64_t state = 0;
    double squares = 0;
    for (size_t swap = 0; swap < SWAPS; swap++) {
        double point[GP_MOST_AXES], other = self->points[random_below(&state, known)][axis];
        memcpy(point, self->points[swap % known], sizeof point);
        if (point[axis] == UNUSED_PLACE || other == UNUSED_PLACE)
            continue;
        point[axis] = other;
        squares += pow(gp_mean(&self->process, point) - means[swap % known], 2);
    }
    return squares;
}

json_t *importance_find(const standing_t *ranked, size_t count, const json_t *params)
{
    AUTO_FREE survey_t *self = memory_zeroed(1, sizeof *self);
    json_auto_t *left_out = json_object(), *shares = json_object();
    if (!self || !left_out)
        return NULL;
    self->study.axes = self->axes;
    self->process.study = &self->study;
    take_trials(self, ranked, count, params);
    find_repeated(ranked, count, params, left_out);
    size_t known = self->process.known;
    if (known < FEWEST_POINTS || !take_axes(self, left_out)
        || known < POINTS_PER_PARAMETER * self->study.dimensions)
        return NULL;
    gp_fit(&self->process);
    double means[GP_MOST_POINTS], effects[GP_MOST_AXES], total = 0, explained = 1;
    for (size_t i = 0; i < known; i++) {
        means[i] = gp_mean(&self->process, self->points[i]);
        explained -= pow(gp_surprise(&self->process, i), 2) / (double)known;
    }
    for (size_t d = 0; d < self->study.dimensions; d++)
        total += effects[d] = effect_of(self, d, means);
    for (size_t d = 0; d < self->study.dimensions; d++)
        if (json_object_set_new(shares, self->names[d],
                                json_real(total > 0 ? fmax(explained, 0) * effects[d] / total : 0)))
            return NULL;
    return json_incref(shares);
}
