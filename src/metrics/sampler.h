/* Takes system readings on a thread of its own, since a driver or /sys may be slow to answer. */
#pragma once

#include "metrics/object.h"
#include "metrics/recorder.h"

enum {
    SAMPLE_MOST_VALUES = 16
};

typedef struct sample {
    size_t count;
    struct sampled {
        const system_metric_t *metric;
        double value;
    } values[SAMPLE_MOST_VALUES];
    double limit_share, limit_gb; /* NaN where this rank does not watch the memory */
} sample_t;

typedef struct sampler {
    /* Set these, then call sampler_start. */
    recorder_t *recorder;
    double interval_s;
    unsigned sources;

    worker_t worker;
    _Atomic double gpu_percent; /* the latest, or NaN; for any thread to read */
    atomic_bool fresh;
    pthread_mutex_t mutex;
    sample_t latest;
} sampler_t;

/* If it cannot start, there are no samples. */
void sampler_start(sampler_t *sampler);
void sampler_stop(sampler_t *sampler);

/* False if there is no new one. */
bool sampler_take(sampler_t *sampler, sample_t *sample);
