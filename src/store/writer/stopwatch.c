#include "store/writer/stopwatch.h"

void stopwatch_inherit(stopwatch_t *watch, double training_s)
{
    pthread_mutex_lock(&watch->mutex);
    watch->inherited_s = training_s;
    pthread_mutex_unlock(&watch->mutex);
}

void stopwatch_begin_training(stopwatch_t *watch)
{
    pthread_mutex_lock(&watch->mutex);
    watch->training_since = watch->saving_since = clock_now();
    watch->saving_s = watch->snapshots_s = 0;
    watch->saves = 0;
    pthread_mutex_unlock(&watch->mutex);
}

void stopwatch_begin_saving(stopwatch_t *watch)
{
    pthread_mutex_lock(&watch->mutex);
    if (!watch->saving_depth++)
        watch->saving_since = clock_now();
    pthread_mutex_unlock(&watch->mutex);
}

void stopwatch_end_saving(stopwatch_t *watch)
{
    pthread_mutex_lock(&watch->mutex);
    if (!--watch->saving_depth)
        watch->saving_s += clock_now() - watch->saving_since;
    pthread_mutex_unlock(&watch->mutex);
}

void stopwatch_count_save(stopwatch_t *watch)
{
    pthread_mutex_lock(&watch->mutex);
    watch->saves++;
    pthread_mutex_unlock(&watch->mutex);
}

void stopwatch_count_snapshot(stopwatch_t *watch, double seconds)
{
    pthread_mutex_lock(&watch->mutex);
    watch->snapshots_s += seconds;
    pthread_mutex_unlock(&watch->mutex);
}

attempt_times_t stopwatch_read(stopwatch_t *watch, double began, double until)
{
    pthread_mutex_lock(&watch->mutex);
    double since = watch->training_since > 0 ? watch->training_since : clock_now();
    double saving_s =
        watch->saving_s + (watch->saving_depth ? fmax(until - watch->saving_since, 0) : 0);
    attempt_times_t times = {.starting = seconds_rounded(since - began),
                             .training = seconds_rounded(until - since - saving_s),
                             .saving = round(saving_s * 1e6) / 1e6, /* a save may take under 1 ms */
                             .snapshots = round(watch->snapshots_s * 1e6) / 1e6,
                             .inherited = watch->inherited_s,
                             .saves = watch->saves};
    pthread_mutex_unlock(&watch->mutex);
    return times;
}

double stopwatch_training_s(stopwatch_t *watch)
{
    attempt_times_t times = stopwatch_read(watch, 0, clock_now());
    return seconds_rounded(times.inherited + times.training);
}
