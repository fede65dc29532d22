/* A search as the models see it: points of a unit cube, and what came of each. It is pure
 * arithmetic, and the same study gives the same proposal. */
#pragma once

#include "base/base.h"

enum {
    FIRST_TRIALS = 10 /* they depend on no result */
};

typedef struct axis {
    double levels; /* cells of one width, with a point at the middle of one; 0 for any point */
    bool is_unordered;
    /* It may count only while an earlier axis is at one of its levels. */
    bool is_conditional;
    size_t parent, level;
} axis_t;

/* A point's place on an axis that does not count for it. */
#define UNUSED_PLACE (-1.0)

/* In the order of their merit. */
typedef enum fate {
    FATE_FINISHED,
    FATE_STOPPED, /* early, for being poor */
    FATE_RUNNING,
    FATE_FAILED, /* or its loss is not finite */
} fate_t;

typedef struct observation {
    const double *point;
    fate_t fate;
    double loss; /* lower is better */
    int64_t steps;
} observation_t;

typedef struct study {
    const axis_t *axes;
    size_t dimensions;
    const observation_t *all;
    size_t count;
    int64_t seed;
} study_t;

/* Called once some trial has a loss. False if memory ran out. */
typedef bool (*propose_f)(const study_t *study, uint64_t *random_state, double *point);

bool tpe_propose(const study_t *study, uint64_t *random_state, double *point);
bool gaussian_process_propose(const study_t *study, uint64_t *random_state, double *point);

/* The next trial's point: spread evenly at first, and then the model's. It repeats an earlier one
 * only if it can find no other. */
train_status_t study_suggest(const study_t *study, propose_f propose, double *point);

/* The deviation that chance gives a loss near the best, or NaN if it cannot be told. */
double study_noise(const study_t *study);

/* For the models. */

/* The nearest that is allowed. */
double axis_snap(const axis_t *axis, double place);
/* After a change: gives UNUSED_PLACE to the axes that do not count, and draws any that now do. */
void study_settle(const study_t *study, uint64_t *random_state, double *point);
bool study_has_tried(const study_t *study, const double *point);
