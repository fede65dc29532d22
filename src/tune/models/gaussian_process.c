#include "tune/models/gaussian_process.h"

#define LEAST_NOISE 1e-8
#define OFFSET_VARIANCE 0.3

enum {
    FITTING_ROUNDS = 14,
    QUANTITIES = sizeof(gp_kernel_t) / sizeof(double)
};

typedef union quantities {
    gp_kernel_t named;
    double all[QUANTITIES];
} quantities_t;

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

/* A conditional axis is bent into an arc, so that all of it is equally far from being unused. */
static double squared_gap(const axis_t *axis, double a, double b)
{
    if (a == b || a == UNUSED_PLACE || b == UNUSED_PLACE)
        return a == b ? 0 : axis->is_unordered ? 0.5 : 0.25;
    return axis->is_unordered     ? 1
           : axis->is_conditional ? (1 - cos(2 * (a - b))) / 2
                                  : (a - b) * (a - b);
}

/* Sets *slope to its derivative by the log of the squared distance. */
static double matern(double squares, double *slope)
{
    double reach = sqrt(5 * squares), decay = exp(-reach);
    *slope = -5.0 / 6 * (1 + reach) * decay * squares;
    return (1 + reach + reach * reach / 3) * decay;
}

static double parabola(double a, double b)
{
    double x = 2 * a - 1, y = 2 * b - 1;
    return x * y + (3 * x * x - 1) * (3 * y * y - 1) / 4;
}

/* Adds to `gradient`, unless that is NULL, `pull` times its derivatives by the kernel's logs. */
static double covariance(const gaussian_process_t *self, const double *a, const double *b,
                         double pull, gp_kernel_t *gradient)
{
    const gp_kernel_t *kernel = &self->kernel;
    double gaps[GP_MOST_AXES], squares = 0, sum = OFFSET_VARIANCE, trend = 0, slope;
    for (size_t d = 0; d < self->study->dimensions; d++) {
        const axis_t *axis = &self->study->axes[d];
        const struct gp_axis *own = &kernel->axes[d];
        gaps[d] = squared_gap(axis, a[d], b[d]);
        squares += own->sharpness * gaps[d];
        if (a[d] == UNUSED_PLACE || b[d] == UNUSED_PLACE)
            continue;
        double part = own->own * matern(own->own_sharpness * gaps[d], &slope);
        sum += part;
        trend += axis->is_unordered ? 0 : kernel->trend * parabola(a[d], b[d]);
        if (gradient) {
            gradient->axes[d].own += pull * part;
            gradient->axes[d].own_sharpness += pull * own->own * slope;
        }
    }
    double joint = kernel->joint * matern(squares, &slope);
    if (gradient) {
        gradient->joint += pull * joint;
        gradient->trend += pull * trend;
        for (size_t d = 0; squares > 0 && d < self->study->dimensions; d++)
            gradient->axes[d].sharpness +=
                pull * kernel->joint * slope * kernel->axes[d].sharpness * gaps[d] / squares;
    }
    return sum + trend + joint;
}

/* Divides the covariances of `point` with the first `count` points by the factor. Gives the
 * variance that those leave it. */
static double whiten(const gaussian_process_t *self, const double *point, size_t count, double *row)
{
    for (size_t j = 0; j < count; j++)
        row[j] = (covariance(self, point, self->points[j], 0, NULL) - dot(row, self->factor[j], j))
                 / self->factor[j][j];
    return fmax(covariance(self, point, point, 0, NULL) - dot(row, row, count), 1e-14);
}

static void factorise(gaussian_process_t *self, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        double *row = self->factor[i];
        row[i] = sqrt(whiten(self, self->points[i], i, row) + self->kernel.noise);
        self->whitened[i] =
            i < self->known ? (self->values[i] - dot(row, self->whitened, i)) / row[i] : 0;
    }
    /* Row i becomes column i of the factor's inverse. */
    for (size_t i = 0; i < self->known; i++) {
        double *column = self->inverse[i];
        for (size_t j = i; j < self->known; j++)
            column[j] =
                ((j == i) - dot(self->factor[j] + i, column + i, j - i)) / self->factor[j][j];
        self->weights[i] = dot(column + i, self->whitened + i, self->known - i);
    }
}

/* Of the inverse covariance, for j <= i. */
static double precision(const gaussian_process_t *self, size_t i, size_t j)
{
    return dot(self->inverse[i] + i, self->inverse[j] + i, self->known - i);
}

/* Of the log likelihood. */
static void find_gradient(gaussian_process_t *self, gp_kernel_t *gradient)
{
    factorise(self, self->known);
    for (size_t i = 0; i < self->known; i++) {
        for (size_t j = 0; j <= i; j++) {
            double pull =
                (self->weights[i] * self->weights[j] - precision(self, i, j)) / (i == j ? 2 : 1);
            covariance(self, self->points[i], self->points[j], pull, gradient);
            gradient->noise += i == j ? pull * self->kernel.noise : 0;
        }
    }
}

static void standardise(gaussian_process_t *self)
{
    double mean = 0, variance = 0, count = (double)self->known;
    for (size_t i = 0; i < self->known; i++)
        mean += self->values[i] / count;
    for (size_t i = 0; i < self->known; i++)
        variance += (self->values[i] - mean) * (self->values[i] - mean) / count;
    self->unit = sqrt(variance);
    for (size_t i = 0; i < self->known; i++)
        self->values[i] = variance > 0 ? (self->values[i] - mean) / self->unit : 0;
}

/* Each quantity's log has a normal prior. Two levels of an axis with no order are 1 apart. */
static void set_priors(const study_t *study, gp_kernel_t *usual, gp_kernel_t *leeway)
{
    double count = (double)study->dimensions;
    *usual = (gp_kernel_t){.joint = 0.3, .trend = 1 / count, .noise = 1e-4};
    *leeway = (gp_kernel_t){.joint = 2, .trend = 2, .noise = 3};
    for (size_t d = 0; d < study->dimensions; d++) {
        bool is_unordered = study->axes[d].is_unordered;
        usual->axes[d] =
            (struct gp_axis){is_unordered ? 0.44 : 3, 0.3 / count, is_unordered ? 1 : 50};
        leeway->axes[d] = (struct gp_axis){1.5, 1.5, 1};
    }
}

/* Climbs the posterior by the signs of its gradient, with a step for each quantity that grows while
 * its sign holds. */
void gp_fit(gaussian_process_t *self)
{
    quantities_t usual, leeway, steps = {0};
    standardise(self);
    set_priors(self->study, &usual.named, &leeway.named);
    quantities_t fitted = usual;
    for (int round = 0; round <= FITTING_ROUNDS; round++) {
        quantities_t gradient = {0};
        self->kernel = fitted.named;
        self->kernel.noise += LEAST_NOISE * (1 + self->kernel.joint);
        if (round == FITTING_ROUNDS)
            break;
        find_gradient(self, &gradient.named);
        for (size_t q = 0; q < QUANTITIES && usual.all[q] > 0; q++) {
            double pull = gradient.all[q]
                          - log(fitted.all[q] / usual.all[q]) / (leeway.all[q] * leeway.all[q]);
            double length =
                round ? steps.all[q] * (pull * steps.all[q] > 0 ? 1.2 : 0.5) : leeway.all[q] / 3;
            steps.all[q] = copysign(length, pull);
            fitted.all[q] *= exp(steps.all[q]);
        }
    }
    factorise(self, self->count);
}

belief_t gp_predict(const gaussian_process_t *self, const double *point)
{
    double row[GP_MOST_POINTS] = {0}, variance = whiten(self, point, self->count, row);
    return (belief_t){dot(row, self->whitened, self->known), sqrt(variance)};
}

double gp_mean(const gaussian_process_t *self, const double *point)
{
    double mean = 0;
    for (size_t i = 0; i < self->known; i++)
        mean += self->weights[i] * covariance(self, point, self->points[i], 0, NULL);
    return mean;
}

double gp_surprise(const gaussian_process_t *self, size_t point)
{
    return self->weights[point] / precision(self, point, point);
}
