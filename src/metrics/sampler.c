#include "metrics/sampler.h"

#define STOP_WITHIN_S 1.0

static const system_metric_t step_time = {.sampled_name = SYSTEM_PREFIX "step_time_s",
                                          .description = "The time that a step has lately taken",
                                          .unit = "s",
                                          .direction = TRAIN_LOWER_IS_BETTER};

typedef struct step_watch {
    int64_t step;
    double since; /* 0 until the rank has been seen to move */
} step_watch_t;

static double watch_steps(step_watch_t *watch, int64_t step, double now)
{
    if (step == watch->step)
        return NAN;
    double seconds = watch->since > 0 ? (now - watch->since) / (double)(step - watch->step) : NAN;
    *watch = (step_watch_t){step, now};
    return seconds;
}

static void add(sample_t *sample, const system_metric_t *metric, double value)
{
    if (!isnan(value) && sample->count < SAMPLE_MOST_VALUES)
        sample->values[sample->count++] = (struct sampled){metric, value};
}

static void *run(void *data)
{
    sampler_t *sampler = data;
    readings_t readings;
    step_watch_t watch = {recorder_position(sampler->recorder).step, 0};
    /* Not at once, which would add to the start of every job. A rate needs an earlier reading. */
    double due = clock_now() + sampler->interval_s;
    if (!worker_sleep(&sampler->worker, sampler->interval_s / 2))
        return NULL;
    readings_init(&readings, "", sampler->sources);
    readings_refresh(&readings);
    watch_steps(&watch, recorder_position(sampler->recorder).step, clock_now());

    while (worker_sleep(&sampler->worker, due - clock_now())) {
        readings_refresh(&readings);
        atomic_store(&sampler->gpu_percent, readings.values[READING_GPU_PERCENT]);
        sample_t sample = {.limit_share = readings.values[READING_LIMIT_SHARE],
                           .limit_gb = readings.values[READING_LIMIT_GB]};
        for (const system_metric_t *metric = system_metrics; metric->name; metric++)
            add(&sample, metric, readings.values[metric->reading]);
        double now = clock_now();
        add(&sample, &step_time,
            watch_steps(&watch, recorder_position(sampler->recorder).step, now));
        pthread_mutex_lock(&sampler->mutex);
        sampler->latest = sample;
        pthread_mutex_unlock(&sampler->mutex);
        atomic_store(&sampler->fresh, true);
        due += sampler->interval_s * (1 + floor((now - due) / sampler->interval_s));
    }
    return NULL;
}

void sampler_start(sampler_t *sampler)
{
    pthread_mutex_init(&sampler->mutex, NULL);
    atomic_store(&sampler->gpu_percent, NAN);
    if (sampler->interval_s > 0)
        worker_start(&sampler->worker, "sample", run, sampler);
}

void sampler_stop(sampler_t *sampler)
{
    /* A driver that has hung may keep the thread, but not the job. */
    worker_stop(&sampler->worker, STOP_WITHIN_S);
}

bool sampler_take(sampler_t *sampler, sample_t *sample)
{
    if (!atomic_exchange(&sampler->fresh, false))
        return false;
    pthread_mutex_lock(&sampler->mutex);
    *sample = sampler->latest;
    pthread_mutex_unlock(&sampler->mutex);
    return true;
}
