/* A tree-structured Parzen estimator. The best trials and the rest each make a mixture, of a kernel
 * over all axes for each trial. It proposes the draw from the first that most favours the first. */
#include "tune/distributions.h"
#include "tune/searcher.h"

enum {
    MOST_GOOD = 25,
    CANDIDATES = 24
};

/* These were fitted to Branin, Hartmann and Mixed in bench/search.c, on other seeds than it uses.
 */
#define GOOD_SHARE 0.09
#define LEAST_CHANGE 0.42
/* A kernel's width is in step with count ^ (-1 / (axes + 4)), as in Scott's rule. The good ones'
 * also follows their spread, within bounds. The lower bound falls as a power of their count. */
#define BAD_WIDTH 0.1
#define GOOD_WIDTH 0.5
#define NARROWEST 0.21
#define NARROWING 0.63
#define WIDEST 0.22

typedef struct kernel_axis {
    double width, sharpness; /* the second is 1 / (2 width^2) */
    double change;           /* the chance of a fresh draw, on an axis with no order */
    double change_cost;      /* the log of how much less likely that makes another level */
    double log_peak;
} kernel_axis_t;

typedef struct mixture {
    const observation_t *const *members;
    size_t count;
    bool is_ranked; /* so the first weigh most */
    kernel_axis_t *axes;
    double log_peak; /* of each kernel */
} mixture_t;

static bool is_better(const observation_t *a, const observation_t *b)
{
    if (a->fate != b->fate)
        return a->fate < b->fate;
    return a->fate == FATE_STOPPED && a->steps != b->steps ? a->steps > b->steps
                                                           : a->loss < b->loss;
}

/* Puts the best first, in order, and returns how many those are. Running trials count as bad, which
 * keeps trials that run side by side apart. */
static size_t put_good_first(const study_t *study, const observation_t **order)
{
    size_t ended = 0, losses = 0;
    for (size_t i = 0; i < study->count; i++) {
        order[i] = &study->all[i];
        ended += order[i]->fate != FATE_RUNNING;
        losses += order[i]->fate <= FATE_STOPPED;
    }
    size_t good = MIN(MIN((size_t)ceil(GOOD_SHARE * (double)ended), losses), (size_t)MOST_GOOD);
    for (size_t i = 1; i < study->count; i++) {
        size_t place = MIN(i, good);
        if (i > good && is_better(order[i], order[good - 1]))
            SWAP(order[i], order[good]);
        for (; place > 0 && is_better(order[place], order[place - 1]); place--)
            SWAP(order[place], order[place - 1]);
    }
    return good;
}

static double weight_of(const mixture_t *mixture, size_t member)
{
    return mixture->is_ranked ? 2 * (double)(mixture->count - member) / (double)(mixture->count + 1)
                              : 1;
}

static double spread_of(const mixture_t *mixture, size_t d)
{
    double total = 0, sum = 0, squares = 0;
    for (size_t i = 0; i < mixture->count; i++) {
        double place = mixture->members[i]->point[d];
        double weight = place == UNUSED_PLACE ? 0 : weight_of(mixture, i);
        total += weight;
        sum += weight * place;
        squares += weight * place * place;
    }
    return total > 0 ? sqrt(fmax(squares / total - sum * sum / (total * total), 0)) : 1;
}

static void shape(mixture_t *mixture, const study_t *study)
{
    double count = (double)mixture->count,
           scott = pow(count + 1, -1.0 / (double)(study->dimensions + 4));
    for (size_t d = 0; d < study->dimensions; d++) {
        const axis_t *axis = &study->axes[d];
        kernel_axis_t *kernel = &mixture->axes[d];
        if (axis->is_unordered) {
            kernel->change = fmax(axis->levels / (count + 1 + axis->levels), LEAST_CHANGE);
            double same = (1 - kernel->change) * axis->levels + kernel->change;
            kernel->change_cost = log(same / kernel->change);
            mixture->log_peak += kernel->log_peak = log(same);
            continue;
        }
        double width = mixture->is_ranked ? fmin(fmax(GOOD_WIDTH * scott * spread_of(mixture, d),
                                                      NARROWEST / pow(count + 1, NARROWING)),
                                                 WIDEST)
                                          : BAD_WIDTH * scott;
        kernel->width = fmax(width, axis->levels > 0 ? 0.5 / axis->levels : 0);
        kernel->sharpness = 0.5 / (kernel->width * kernel->width);
        mixture->log_peak += kernel->log_peak = -log(kernel->width * sqrt(2 * M_PI));
    }
}

static double log_sum(double a, double b)
{
    return fmax(a, b) + log1p(exp(-fabs(a - b)));
}

/* With one more kernel, which is flat, so that no place is ruled out. */
static double log_density(const mixture_t *mixture, const study_t *study, const double *point)
{
    double sum = 0, negligible = mixture->log_peak + 20;
    for (size_t i = 0; i < mixture->count; i++) {
        const double *centre = mixture->members[i]->point;
        double cost = 0;
        for (size_t d = 0; d < study->dimensions; d++) {
            double gap = point[d] - centre[d];
            const kernel_axis_t *kernel = &mixture->axes[d];
            if (point[d] == UNUSED_PLACE || centre[d] == UNUSED_PLACE)
                cost += kernel->log_peak; /* which makes it flat */
            else
                cost += kernel->sharpness * gap * gap + (gap != 0 ? kernel->change_cost : 0);
        }
        if (cost < negligible)
            sum += weight_of(mixture, i) * exp(-cost);
    }
    return sum > 0 ? log_sum(mixture->log_peak + log(sum), 0) : 0;
}

static void draw(const mixture_t *mixture, const study_t *study, uint64_t *state, double *point)
{
    size_t member = 0;
    for (double left = random_share(state) * (double)(mixture->count + 1);
         member < mixture->count && (left -= weight_of(mixture, member)) >= 0;)
        member++;
    for (size_t d = 0; d < study->dimensions; d++) {
        const kernel_axis_t *kernel = &mixture->axes[d];
        double place = -1;
        if (member == mixture->count || mixture->members[member]->point[d] == UNUSED_PLACE
            || random_share(state) < kernel->change)
            place = random_share(state);
        while (place < 0 || place >= 1)
            place = mixture->members[member]->point[d] + kernel->width * random_normal(state);
        point[d] = axis_snap(&study->axes[d], place);
    }
    study_settle(study, state, point);
}

bool tpe_propose(const study_t *study, uint64_t *random_state, double *point)
{
    size_t dimensions = study->dimensions;
    AUTO_FREE const observation_t **order = memory_zeroed(study->count, sizeof(void *));
    AUTO_FREE kernel_axis_t *axes = memory_zeroed(2 * dimensions, sizeof *axes);
    AUTO_FREE double *candidate = memory_zeroed(dimensions, sizeof *candidate);
    if (!order || !axes || !candidate)
        return false;
    size_t good_count = put_good_first(study, order);
    mixture_t good = {order, good_count, true, axes, 0},
              bad = {order + good_count, study->count - good_count, false, axes + dimensions, 0};
    shape(&good, study);
    shape(&bad, study);
    double best = -INFINITY;
    for (int i = 0; i < CANDIDATES; i++) {
        draw(&good, study, random_state, candidate);
        double merit =
            study_has_tried(study, candidate)
                ? -INFINITY
                : log_density(&good, study, candidate) - log_density(&bad, study, candidate);
        if (!i || merit > best)
            memcpy(point, candidate, dimensions * sizeof *point);
        best = fmax(best, merit);
    }
    return true;
}

const searcher_t tpe_searcher = {"tpe", .propose = tpe_propose};
