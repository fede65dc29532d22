/* Rules for stopping a sweep's poor trials early. To add one, fill in a pruner_t in a file of its
 * own, and list it in pruner.c. Time is the number of a trial's reports of the metric. */
#pragma once

#include "config/launch_spec.h"
#include "formats/row.h"

typedef struct pruner {
    const char *name; /* also the key of its options in a sweep's file */
    train_status_t (*check_options)(const char *path, json_t *options);
    /* The first time after `reports` at which a report can stop the trial. */
    int64_t (*next_decision)(const pruning_t *pruning, int64_t reports);
    /* Sets TRAIN_STOP_NONE, _SWEEP or _COMPLETE for the report with that number, counted from 1. */
    train_status_t (*decide)(const pruning_t *pruning, int64_t reports, double score,
                             train_stop_reason_t *decision);
} pruner_t;

extern const pruner_t asha_pruner;

/* It ends with NULL. */
extern const pruner_t *const pruners[];

/* A pruner at work on one trial. */
typedef struct pruner_run {
    const pruner_t *pruner; /* NULL if the trial has none */
    const pruning_t *pruning;
    const name_t *metric;
    int64_t reports, last_step;
    double score;
    int64_t earlier_reports; /* in attempts before this one */
    atomic_int decision;     /* a train_stop_reason_t, for any thread to read */
} pruner_run_t;

/* On a zeroed run. `pruning` may be NULL, and must outlive it. */
train_status_t pruner_run_open(pruner_run_t *run, const pruning_t *pruning, names_t *names);
void pruner_run_observe(void *run, const row_t *row);
/* INT64_MAX if there is none to come. */
int64_t pruner_run_next_decision(const pruner_run_t *run, int64_t reports);
