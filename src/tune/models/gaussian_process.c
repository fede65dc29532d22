#include "tune/models/gaussian_process.h"

#define LEAST_NOISE 1e-8
/* The middles of the priors. Two levels of an axis with no order are 1 apart. */
#define USUAL_NOISE 1e-3
#define USUAL_LENGTH 0.4
#define USUAL_LEVELS_LENGTH 1.5

enum {
    FITTING_ROUNDS = 12
};

/* The fitted quantities are logs: of each sharpness, and then of these. */
enum {
    SIGNAL = GP_MOST_AXES,
    NOISE,
    QUANTITIES
};

static double dot(const double *a, const double *b, size_t count)
{
    double sums[4] = {0};
    size_t i = 0;
    for (; i + 4 <= count; i += 4)
        for (size_t lane = 0; lane < 4; lane++)
            sums[lane] += a[i + lane] * b[i + lane];
    for (; i < count; i++)
        sums[0] += a[i] * b[i];
    return sums[0] + sums[1] + sums[2] + sums[3];
}

static double squared_gap(const axis_t *axis, double a, double b)
{
    return axis->is_unordered ? a != b : (a - b) * (a - b);
}

/* Sets *slope to its derivative by the squared distance. */
static double covariance(const gaussian_process_t *self, const double *a, const double *b,
                         double *slope)
{
    double squares = 0;
    for (size_t d = 0; d < self->study->dimensions; d++)
        squares += self->sharpness[d] * squared_gap(&self->study->axes[d], a[d], b[d]);
    double reach = sqrt(5 * squares), decay = self->signal * exp(-reach);
    *slope = -5.0 / 6 * (1 + reach) * decay;
    return (1 + reach + reach * reach / 3) * decay;
}

/* Divides the covariances of `point` with the first `count` points by the factor. */
static void whiten(const gaussian_process_t *self, const double *point, size_t count, double *row,
                   double *slopes)
{
    for (size_t j = 0; j < count; j++)
        row[j] =
            (covariance(self, point, self->points[j], &slopes[j]) - dot(row, self->factor[j], j))
            / self->factor[j][j];
}

static void factorise(gaussian_process_t *self, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        double *row = self->factor[i];
        whiten(self, self->points[i], i, row, self->slopes[i]);
        row[i] = sqrt(fmax(self->signal - dot(row, row, i), 0) + self->noise);
        self->whitened[i] =
            i < self->known ? (self->values[i] - dot(row, self->whitened, i)) / row[i] : 0;
    }
}

/* Row i becomes column i of the factor's inverse. */
static void invert(gaussian_process_t *self)
{
    for (size_t i = 0; i < self->known; i++) {
        double *column = self->inverse[i];
        for (size_t j = i; j < self->known; j++)
            column[j] =
                ((j == i) - dot(self->factor[j] + i, column + i, j - i)) / self->factor[j][j];
    }
}

/* Of the log likelihood, by each quantity. */
static void find_gradient(gaussian_process_t *self, double gradient[QUANTITIES])
{
    size_t count = self->known;
    double weights[GP_MOST_POINTS];
    factorise(self, count);
    invert(self);
    for (size_t i = 0; i < count; i++) {
        const double *own = self->inverse[i] + i;
        weights[i] = dot(own, self->whitened + i, count - i);
        gradient[NOISE] += (weights[i] * weights[i] - dot(own, own, count - i)) * self->noise / 2;
        for (size_t j = 0; j < i; j++) {
            double pull = (weights[i] * weights[j] - dot(own, self->inverse[j] + i, count - i))
                          * self->slopes[i][j];
            for (size_t d = 0; d < self->study->dimensions; d++)
                gradient[d] +=
                    pull * self->sharpness[d]
                    * squared_gap(&self->study->axes[d], self->points[i][d], self->points[j][d]);
        }
    }
    gradient[SIGNAL] =
        (dot(self->whitened, self->whitened, count) - (double)count) / 2 - gradient[NOISE];
}

static void adopt(gaussian_process_t *self, const double logs[QUANTITIES])
{
    for (size_t d = 0; d < self->study->dimensions; d++)
        self->sharpness[d] = exp(logs[d]);
    self->signal = exp(logs[SIGNAL]);
    self->noise = exp(logs[NOISE]) + LEAST_NOISE * self->signal;
}

/* Climbs the posterior by the signs of its gradient, with a step for each quantity that grows while
 * its sign holds. Each has a normal prior, and starts at the middle of that. */
void gp_fit(gaussian_process_t *self)
{
    double usual[QUANTITIES], leeway[QUANTITIES], logs[QUANTITIES], steps[QUANTITIES];
    for (size_t q = 0; q < QUANTITIES; q++) {
        bool is_unordered = q < self->study->dimensions && self->study->axes[q].is_unordered;
        usual[q] = q == SIGNAL  ? 0
                   : q == NOISE ? log(USUAL_NOISE)
                                : -2 * log(is_unordered ? USUAL_LEVELS_LENGTH : USUAL_LENGTH);
        leeway[q] = q == NOISE ? 4 : 1.5;
        logs[q] = usual[q];
        steps[q] = q == NOISE ? 1.5 : 0.5;
    }
    for (int round = 0; round < FITTING_ROUNDS; round++) {
        double gradient[QUANTITIES] = {0};
        adopt(self, logs);
        find_gradient(self, gradient);
        for (size_t q = 0; q < QUANTITIES; q++) {
            double pull = gradient[q] - (logs[q] - usual[q]) / (leeway[q] * leeway[q]);
            steps[q] = copysign(steps[q] * (!round ? 1 : pull * steps[q] > 0 ? 1.2 : 0.5), pull);
            logs[q] += steps[q];
        }
    }
    adopt(self, logs);
    factorise(self, self->count);
}

belief_t gp_predict(const gaussian_process_t *self, const double *point)
{
    double row[GP_MOST_POINTS] = {0}, unused[GP_MOST_POINTS];
    whiten(self, point, self->count, row, unused);
    return (belief_t){dot(row, self->whitened, self->known),
                      sqrt(fmax(self->signal - dot(row, row, self->count), 1e-14))};
}
