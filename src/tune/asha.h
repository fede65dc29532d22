/* Asynchronous successive halving. Trials share their scores through files, one for each trial at
 * each rung, so a sweep needs no server, and a resumed one remembers. */
#pragma once

#include "tune/pruner.h"

typedef struct asha {
    const char *directory; /* the sweep's */
    const char *metric;
    int64_t trial; /* its index there */
    bool higher_is_better;
    int64_t grace_period, max_t;
    double reduction_factor;
} asha_t;

extern const pruner_t asha_pruner;

/* As pruner_t's `next_decision` and `decide`. */
int64_t asha_next_decision(const asha_t *asha, int64_t reports);

train_status_t asha_decide(const asha_t *asha, int64_t reports, double score,
                           train_stop_reason_t *decision);
