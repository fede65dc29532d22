/* A Gaussian process over a study's cube. Its kernel is a sum: a Matern 5/2 over all axes, with a
 * length for each; one over each axis alone, since parameters mostly act apart; and a parabola
 * along each, which carries a trend into where there are no trials yet. */
#pragma once

#include "tune/models/study.h"

enum {
    GP_MOST_AXES = 40,
    GP_MOST_POINTS = 200
};

/* Variances, but for a sharpness, which is 1 / length^2. */
typedef struct gp_kernel {
    double joint, trend, noise;
    struct gp_axis {
        double sharpness, own, own_sharpness;
    } axes[GP_MOST_AXES];
} gp_kernel_t;

typedef struct gaussian_process {
    const study_t *study; /* only its axes count */
    /* Set these, then call gp_fit. Points from `known` on have no value yet, and only lessen the
     * doubt near them. */
    const double *points[GP_MOST_POINTS];
    double values[GP_MOST_POINTS];
    size_t known, count;

    double unit; /* the values' deviation, by which gp_fit has divided them */
    gp_kernel_t kernel;
    double factor[GP_MOST_POINTS][GP_MOST_POINTS]; /* Cholesky's, of the covariance */
    double whitened[GP_MOST_POINTS];               /* the values, divided by that */
    double inverse[GP_MOST_POINTS][GP_MOST_POINTS];
    double weights[GP_MOST_POINTS]; /* the values, divided by the covariance */
} gaussian_process_t;

typedef struct belief {
    double mean, deviation;
} belief_t;

void gp_fit(gaussian_process_t *process);
belief_t gp_predict(const gaussian_process_t *process, const double *point);
/* The same mean, more quickly. */
double gp_mean(const gaussian_process_t *process, const double *point);
/* How far a value is from what the others foretell, in units of the values' deviation. */
double gp_surprise(const gaussian_process_t *process, size_t point);
