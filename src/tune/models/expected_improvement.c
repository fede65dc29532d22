/* Proposes the point at which a Gaussian process expects the most improvement. That needs far fewer
 * trials than TPE, but costs the cube of their count, so "auto" leaves large studies to TPE. */
#include "tune/distributions.h"
#include "tune/models/gaussian_process.h"
#include "tune/searcher.h"

/* These, and the priors in gaussian_process.c, were fitted to other problems than those of
 * bench/search_winner.c. A model that is fitted to few trials is too sure of itself. */
#define DARING 1.5
#define LINEAR_GAPS 3.0
#define DEVIATION_PER_MEDIAN 1.48 /* of a normal distribution's magnitudes */

enum {
    RANDOM_STARTS = 100,
    CLIMBING_STEPS = 80,
    MOST_AXES = 16 /* beyond which its trials are too few to fit it */
};

typedef struct candidate {
    double point[MOST_AXES], merit;
} candidate_t;

typedef struct search {
    gaussian_process_t process;
    double best_value;
    uint64_t *random_state;
} search_t;

static int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* A trial that was stopped early counts as no better than any that finished. Losses are halved, so
 * that no difference overflows. */
static double loss_of(const observation_t *trial, double worst_finished)
{
    return (trial->fate == FATE_STOPPED ? fmax(trial->loss, worst_finished) : trial->loss) / 2;
}

/* Values grow as the log of a loss once that is well past the median, so that one wild trial does
 * not flatten the rest. A failed trial is worse than any other. Gives the loss that a value of 1
 * stands for near the best. */
static double take_values(gaussian_process_t *process, const study_t *study)
{
    double losses[GP_MOST_POINTS] = {0}, worst_finished = -INFINITY;
    size_t count = 0;
    for (size_t i = 0; i < study->count; i++)
        if (study->all[i].fate == FATE_FINISHED)
            worst_finished = fmax(worst_finished, study->all[i].loss);
    for (size_t i = 0; i < study->count; i++)
        if (study->all[i].fate <= FATE_STOPPED)
            losses[count++] = loss_of(&study->all[i], worst_finished);
    qsort(losses, count, sizeof *losses, compare_doubles);
    double least = losses[0], median = losses[count / 2], worst = losses[count - 1];
    double gap = median > least ? median - least : worst > least ? worst - least : 1;
    double scale = fmin(LINEAR_GAPS * gap, __DBL_MAX__ / 2);
    for (const observation_t *trial = study->all; trial && trial < study->all + study->count;
         trial++) {
        if (trial->fate == FATE_RUNNING)
            continue;
        double loss = trial->fate == FATE_FAILED ? worst + gap : loss_of(trial, worst_finished);
        process->points[process->known] = trial->point;
        process->values[process->known++] = log1p(fmin((loss - least) / scale, 1e12));
    }
    process->count = process->known;
    for (size_t i = 0; i < study->count; i++)
        if (study->all[i].fate == FATE_RUNNING)
            process->points[process->count++] = study->all[i].point;
    return 2 * scale;
}

/* The log of the expected improvement, which far from any hope is taken from its limit. */
static void judge(const search_t *self, candidate_t *candidate)
{
    belief_t belief = gp_predict(&self->process, candidate->point);
    belief.deviation *= DARING;
    double z = (self->best_value - belief.mean) / belief.deviation;
    double log_density = -z * z / 2 - log(sqrt(2 * M_PI));
    candidate->merit =
        log(belief.deviation)
        + (z > -6 ? log(z * normal_below(z) + exp(log_density)) : log_density - log(z * z + 3));
    if (study_has_tried(self->process.study, candidate->point))
        candidate->merit = -INFINITY;
}

/* Random steps, which lengthen after a success and shorten after a failure. */
static void climb(const search_t *self, candidate_t *best)
{
    const study_t *study = self->process.study;
    double reach = 0.1;
    for (int step = 0; step < CLIMBING_STEPS; step++) {
        candidate_t next = *best;
        size_t chosen = random_below(self->random_state, study->dimensions);
        for (size_t d = 0; d < study->dimensions; d++) {
            const axis_t *axis = &study->axes[d];
            if (next.point[d] == UNUSED_PLACE)
                continue;
            double width = fmax(reach, d == chosen && axis->levels > 0 ? 1 / axis->levels : 0);
            if (!axis->is_unordered && (d == chosen || random_share(self->random_state) < 0.5))
                next.point[d] =
                    axis_snap(axis, next.point[d] + width * random_normal(self->random_state));
            else if (d == chosen)
                next.point[d] = axis_snap(axis, random_share(self->random_state));
        }
        study_settle(study, self->random_state, next.point);
        judge(self, &next);
        reach = next.merit > best->merit ? fmin(reach * 1.5, 0.5) : reach * 0.92;
        if (next.merit > best->merit)
            *best = next;
    }
}

/* With noise, the model's value of a point is a better bar than the one that was seen. */
static void find_best(search_t *self, candidate_t *best)
{
    const gaussian_process_t *process = &self->process;
    self->best_value = INFINITY;
    for (size_t i = 0; i < process->count; i++) {
        double value = gp_mean(process, process->points[i]);
        if (!i || value < self->best_value) {
            self->best_value = value;
            memcpy(best->point, process->points[i],
                   process->study->dimensions * sizeof *best->point);
        }
    }
    judge(self, best);
}

bool gaussian_process_propose(const study_t *study, uint64_t *random_state, double *point)
{
    AUTO_FREE search_t *self = memory_resize(NULL, sizeof *self);
    if (!self)
        return false;
    self->random_state = random_state;
    self->process.study = study;
    self->process.known = 0;
    take_values(&self->process, study);
    gp_fit(&self->process);

    /* From the best trial, and from the two best of many points that differ from it on one axis or
     * on all. */
    candidate_t starts[3] = {{.merit = -INFINITY}, {.merit = -INFINITY}, {.merit = -INFINITY}};
    find_best(self, &starts[0]);
    for (int i = 0; i < RANDOM_STARTS; i++) {
        candidate_t next = starts[0];
        size_t chosen = random_below(random_state, study->dimensions);
        for (size_t d = 0; d < study->dimensions; d++)
            if (i % 2 || d == chosen)
                next.point[d] = axis_snap(&study->axes[d], random_share(random_state));
        study_settle(study, random_state, next.point);
        judge(self, &next);
        for (size_t place = 1; place < COUNT_OF(starts); place++)
            if (next.merit >= starts[place].merit)
                SWAP(next, starts[place]);
    }
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        climb(self, &starts[i]);
        if (starts[i].merit > starts[0].merit)
            starts[0] = starts[i];
    }
    memcpy(point, starts[0].point, study->dimensions * sizeof *point);
    return true;
}

static bool is_small(const study_t *study)
{
    return study->dimensions <= MOST_AXES && study->count <= GP_MOST_POINTS;
}

double study_noise(const study_t *study)
{
    size_t finished = 0;
    for (size_t i = 0; i < study->count; i++)
        finished += study->all[i].fate == FATE_FINISHED;
    AUTO_FREE gaussian_process_t *process =
        finished > FIRST_TRIALS && study->dimensions && is_small(study)
            ? memory_zeroed(1, sizeof *process)
            : NULL;
    if (!process)
        return NAN;
    process->study = study;
    double scale = take_values(process, study);
    gp_fit(process);
    /* Not the kernel's noise, as the fit may as well have taken that for fine detail. */
    double surprises[GP_MOST_POINTS];
    size_t count = 0;
    for (size_t i = 0; i < process->known; i++)
        if (process->values[i] <= 0)
            surprises[count++] = fabs(gp_surprise(process, i));
    if (!count)
        return NAN;
    qsort(surprises, count, sizeof *surprises, compare_doubles);
    return DEVIATION_PER_MEDIAN * surprises[count / 2] * process->unit * scale;
}

static bool propose(const study_t *study, uint64_t *random_state, double *point)
{
    return (is_small(study) ? gaussian_process_propose : tpe_propose)(study, random_state, point);
}

const searcher_t auto_searcher = {"auto", .propose = propose};
