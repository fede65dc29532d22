/* Usage: bench_search SEARCHER PROBLEM SEEDS, for the median regret after 100 trials one at a time;
 * or bench_search SEARCHER, for the time of a suggestion after 1,000 trials of 10 parameters.
 * peers/optuna_search.py has the same problems. */
#include "timing.h"
#include "tune/distributions.h"
#include "tune/searcher.h"

enum {
    TRIALS = 100,
    MANY_TRIALS = 1000,
    MOST_AXES = 10,
    MOST_SEEDS = 1000
};

static double square(double x)
{
    return x * x;
}

static double branin(const double *u)
{
    double x = -5 + 15 * u[0], y = 15 * u[1];
    return square(y - 5.1 * x * x / (4 * M_PI * M_PI) + 5 * x / M_PI - 6)
           + 10 * (1 - 1 / (8 * M_PI)) * cos(x) + 10 - 5 / (4 * M_PI);
}

static double hartmann(const double *u)
{
    static const double depths[] = {1, 1.2, 3, 3.2};
    static const double scales[][6] = {{10, 3, 17, 3.5, 1.7, 8},
                                       {0.05, 10, 17, 0.1, 8, 14},
                                       {3, 3.5, 1.7, 10, 17, 8},
                                       {17, 8, 0.05, 10, 0.1, 14}};
    static const double centres[][6] = {{1312, 1696, 5569, 124, 8283, 5886},
                                        {2329, 4135, 8307, 3736, 1004, 9991},
                                        {2348, 1451, 3522, 2883, 3047, 6650},
                                        {4047, 8828, 8732, 5743, 1091, 381}};
    double regret = 3.322368011;
    for (size_t well = 0; well < COUNT_OF(depths); well++) {
        double distance = 0;
        for (int d = 0; d < 6; d++)
            distance += scales[well][d] * square(u[d] - centres[well][d] / 1e4);
        regret -= depths[well] * exp(-distance);
    }
    return regret;
}

static double mixed(const double *u)
{
    static const double optimizers[][3] = {{0.3, -1, 3}, {0, -3, 8}, {0.6, -4, 5}};
    const double *best = optimizers[(int)(3 * u[3])];
    double rate = -5 + 5 * u[0], decay = -6 + 5 * u[1], extra = 1 + floor(12 * u[2]) - best[2];
    return best[0] + square(rate - best[1] + extra / 4) + square(extra) / 20
           + square(rate + decay + 6) / 4;
}

static double rosenbrock(const double *u)
{
    double sum = 0;
    for (int d = 0; d < 3; d++)
        sum += 100 * square(4 * u[d + 1] - 2 - square(4 * u[d] - 2)) + square(3 - 4 * u[d]);
    return sum;
}

static double styblinski(const double *u)
{
    double sum = 0;
    for (int d = 0; d < 5; d++) {
        double x = 10 * u[d] - 5;
        sum += (square(x * x) - 16 * x * x + 5 * x) / 2 + 39.16616570377;
    }
    return sum;
}

/* Three of its ten parameters matter, and it fails just beyond the best rate. */
static double cliff(const double *u)
{
    return u[0] > 0.7 ? NAN : 4 * square(u[0] - 0.65) + fabs(u[1] - 0.3) + square(u[2] - u[1]);
}

static const struct problem {
    const char *name;
    double (*regret)(const double *point);
    size_t dimensions;
    axis_t axes[MOST_AXES];
} problems[] = {
    {"branin", branin, .dimensions = 2},
    {"hartmann", hartmann, .dimensions = 6},
    {"mixed", mixed, 4, {[2] = {.levels = 12}, [3] = {.levels = 3, .is_unordered = true}}},
    {"rosenbrock", rosenbrock, .dimensions = 4},
    {"styblinski", styblinski, .dimensions = 5},
    {"cliff", cliff, .dimensions = 10}};

static double points[MANY_TRIALS + TRIALS][MOST_AXES];
static observation_t trials[MANY_TRIALS + TRIALS];

static double observe(study_t *study, const struct problem *problem)
{
    double regret = problem->regret(points[study->count]);
    trials[study->count] = (observation_t){points[study->count],
                                           isnan(regret) ? FATE_FAILED : FATE_FINISHED, regret, 1};
    study->count++;
    return regret;
}

static double search(const struct problem *problem, propose_f propose, int64_t seed)
{
    double least = INFINITY;
    for (study_t study = {problem->axes, problem->dimensions, trials, 0, seed};
         study.count < TRIALS;) {
        if (study_suggest(&study, propose, points[study.count]) != TRAIN_OK)
            exit(1);
        least = fmin(least, observe(&study, problem));
    }
    return least;
}

static double sphere(const double *u)
{
    double sum = 0;
    for (int d = 0; d < MOST_AXES; d++)
        sum += square(u[d] - 0.3);
    return sum;
}

static double time_suggestion(propose_f propose)
{
    static const struct problem problem = {"sphere", sphere, .dimensions = MOST_AXES};
    double times[TRIALS];
    uint64_t state = 1;
    study_t study = {problem.axes, MOST_AXES, trials, 0, 1};
    for (; study.count < MANY_TRIALS; observe(&study, &problem))
        for (int d = 0; d < MOST_AXES; d++)
            points[study.count][d] = random_share(&state);
    for (int i = 0; i < TRIALS; i++, observe(&study, &problem)) {
        double began = seconds_on(CLOCK_THREAD_CPUTIME_ID);
        study_suggest(&study, propose, points[study.count]);
        times[i] = seconds_on(CLOCK_THREAD_CPUTIME_ID) - began;
    }
    return median(times, TRIALS);
}

int main(int argc, char **argv)
{
    static double regrets[MOST_SEEDS];
    propose_f propose =
        (argc > 1 && text_equals(argv[1], "tpe") ? tpe_searcher : auto_searcher).propose;
    int64_t seeds = 0;
    if (argc == 2)
        printf("{\"suggestion_ms\": %f}\n", 1e3 * time_suggestion(propose));
    else if (argc != 4 || !text_to_int(argv[3], &seeds) || seeds < 1 || seeds > MOST_SEEDS)
        return 2;
    for (const struct problem *problem = problems; seeds && problem < problems + COUNT_OF(problems);
         problem++) {
        if (!text_equals(argv[2], problem->name))
            continue;
        for (int64_t seed = 0; seed < seeds; seed++)
            regrets[seed] = search(problem, propose, seed);
        printf("{\"regret\": %g}\n", median(regrets, (size_t)seeds));
    }
    return 0;
}
