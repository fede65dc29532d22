/* Usage: bench_search_winner SEARCHER PROBLEM SEEDS, for the median true regret of the trial with
 * the best score among 60. No searcher is tuned on these problems. peers/optuna_winner.py has the
 * same. */
#include "timing.h"
#include "tune/distributions.h"
#include "tune/searcher.h"

#define NOISY "noisy_"

enum {
    TRIALS = 60,
    MOST_AXES = 8,
    MOST_SEEDS = 1000,
    SAMPLES = 100000
};

static double square(double x)
{
    return x * x;
}

static double ackley(const double *u, size_t axes)
{
    double squares = 0, cosines = 0;
    for (size_t d = 0; d < axes; d++) {
        double x = 65.536 * u[d] - 32.768;
        squares += x * x / (double)axes;
        cosines += cos(2 * M_PI * x) / (double)axes;
    }
    return 20 - 20 * exp(-0.2 * sqrt(squares)) + M_E - exp(cosines);
}

static double levy(const double *u, size_t axes)
{
    double sum = 0;
    for (size_t d = 0; d < axes; d++) {
        double w = 1 + (20 * u[d] - 11) / 4;
        sum += d ? 0 : square(sin(M_PI * w));
        sum += square(w - 1)
               * (1 + (d + 1 < axes ? 10 * square(sin(M_PI * w + 1)) : square(sin(2 * M_PI * w))));
    }
    return sum;
}

static double michalewicz(const double *u, size_t axes)
{
    double regret = 3.698857098;
    for (size_t d = 0; d < axes; d++)
        regret -= sin(M_PI * u[d]) * pow(sin((double)(d + 1) * M_PI * square(u[d])), 20);
    return regret;
}

static double griewank(const double *u, size_t axes)
{
    double sum = 1, product = 1;
    for (size_t d = 0; d < axes; d++) {
        double x = 1200 * u[d] - 600;
        sum += x * x / 4000;
        product *= cos(x / sqrt((double)d + 1));
    }
    return sum - product;
}

static double conditional(const double *u, size_t axes)
{
    return u[0] < 0.5 ? ackley(u + 1, axes / 2) : levy(u + 1 + axes / 2, axes / 2) + 1;
}

static const struct problem {
    const char *name;
    double (*regret)(const double *point, size_t axes);
    size_t dimensions;
} problems[] = {{"ackley", ackley, 5},
                {"levy", levy, 8},
                {"michalewicz", michalewicz, 4},
                {"griewank", griewank, 6},
                {"conditional", conditional, 7}};

static double deviation_of(const struct problem *problem)
{
    uint64_t state = 0;
    double mean = 0, squares = 0, point[MOST_AXES];
    for (int i = 0; i < SAMPLES; i++) {
        for (size_t d = 0; d < MOST_AXES; d++)
            point[d] = random_share(&state);
        double regret = problem->regret(point, problem->dimensions);
        mean += regret / SAMPLES;
        squares += regret * regret / SAMPLES;
    }
    return sqrt(squares - mean * mean);
}

static double search(const struct problem *problem, propose_f propose, double noise, int64_t seed)
{
    static double points[TRIALS][MOST_AXES];
    observation_t trials[TRIALS];
    axis_t axes[MOST_AXES] = {0};
    for (size_t d = 0; problem->regret == conditional && d < problem->dimensions; d++)
        axes[d] = d ? (axis_t){.is_conditional = true, .level = d > 3}
                    : (axis_t){2, .is_unordered = true};
    uint64_t state = random_stream(seed, TRIALS);
    double least_loss = INFINITY, its_regret = NAN;
    for (study_t study = {axes, problem->dimensions, trials, 0, seed}; study.count < TRIALS;
         study.count++) {
        double *point = points[study.count];
        if (study_suggest(&study, propose, point) != TRAIN_OK)
            exit(1);
        double regret = problem->regret(point, problem->dimensions),
               loss = regret + noise * random_normal(&state);
        trials[study.count] = (observation_t){point, FATE_FINISHED, loss, 1};
        its_regret = loss < least_loss ? regret : its_regret;
        least_loss = fmin(least_loss, loss);
    }
    return its_regret;
}

int main(int argc, char **argv)
{
    static double regrets[MOST_SEEDS];
    int64_t seeds = 0;
    if (argc != 4 || !text_to_int(argv[3], &seeds) || seeds < 1 || seeds > MOST_SEEDS)
        return 2;
    propose_f propose = (text_equals(argv[1], "tpe") ? tpe_searcher : auto_searcher).propose;
    bool is_noisy = text_starts_with(argv[2], NOISY);
    for (const struct problem *problem = problems; problem < problems + COUNT_OF(problems);
         problem++) {
        if (!text_equals(argv[2] + is_noisy * strlen(NOISY), problem->name))
            continue;
        double noise = is_noisy ? deviation_of(problem) / 10 : 0;
        for (int64_t seed = 0; seed < seeds; seed++)
            regrets[seed] = search(problem, propose, noise, seed);
        printf("{\"regret\": %g}\n", median(regrets, (size_t)seeds));
        return 0;
    }
    return 2;
}
