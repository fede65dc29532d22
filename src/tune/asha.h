/* Asynchronous successive halving: a sweep's rule for stopping poor trials early. Time is the
 * number of a trial's reports of the metric. Trials share their scores through files, one for each
 * trial at each rung, so a sweep needs no server, and a resumed one remembers. */
#pragma once

#include <jansson.h>
#include <train/train.h>

typedef struct asha {
    const char *directory; /* the sweep's */
    const char *metric;    /* NULL if this is no trial of a sweep with this rule */
    int64_t trial;         /* its index there */
    bool higher_is_better;
    int64_t grace_period, max_t;
    double reduction_factor;
} asha_t;

/* From the setting `asha`, which a sweep gives its trials, and which must outlive the result. */
asha_t asha_from_settings(const json_t *settings);

/* The first time after `reports` at which a report can stop the trial. */
int64_t asha_next_decision(const asha_t *asha, int64_t reports);

/* Sets TRAIN_STOP_NONE, _SWEEP or _COMPLETE for the report with that number, counted from 1. */
train_status_t asha_judge(const asha_t *asha, int64_t reports, double score,
                          train_stop_reason_t *verdict);
