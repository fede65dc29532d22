/* A Gaussian process over a study's cube, with a Matern 5/2 kernel that has a length for each axis.
 */
#pragma once

#include "tune/models/study.h"

enum {
    GP_MOST_AXES = 16,
    GP_MOST_POINTS = 200
};

typedef struct gaussian_process {
    const study_t *study;
    /* Set these, then call gp_fit. Points from `known` on have no value yet, and only lessen the
     * doubt near them. Values should be of about unit size. */
    const double *points[GP_MOST_POINTS];
    double values[GP_MOST_POINTS];
    size_t known, count;

    double sharpness[GP_MOST_AXES], signal, noise; /* 1 / length^2, and two variances */
    double factor[GP_MOST_POINTS][GP_MOST_POINTS]; /* Cholesky's, of the covariance */
    double whitened[GP_MOST_POINTS];               /* the values, divided by that */
    double slopes[GP_MOST_POINTS][GP_MOST_POINTS], inverse[GP_MOST_POINTS][GP_MOST_POINTS];
} gaussian_process_t;

typedef struct belief {
    double mean, deviation;
} belief_t;

void gp_fit(gaussian_process_t *process);
belief_t gp_predict(const gaussian_process_t *process, const double *point);
