/* What the benchmark programs share. Each prints its figures, from rank 0, as one line of JSON. */
#ifndef BENCH_TIMING_H
#define BENCH_TIMING_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <train/train.h>

enum {
    SCALARS = 10
};

static inline double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static inline double now(void)
{
    return seconds_on(CLOCK_MONOTONIC);
}

static inline void rest(long microseconds)
{
    nanosleep(&(struct timespec){microseconds / 1000000, microseconds % 1000000 * 1000}, NULL);
}

/* The start of a file, or "". */
static inline const char *read_text(const char *path, char *text, size_t size)
{
    FILE *file = fopen(path, "r");
    text[file ? fread(text, 1, size - 1, file) : 0] = '\0';
    if (file)
        fclose(file);
    return text;
}

static inline double resident_mib(void)
{
    char text[512];
    const char *line = strstr(read_text("/proc/self/smaps_rollup", text, sizeof text), "Rss:");
    return line ? strtod(line + 4, NULL) / 1024 : 0;
}

static inline int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static inline double median(double *samples, size_t count)
{
    qsort(samples, count, sizeof *samples, compare_doubles);
    return samples[count / 2];
}

/* It differs between ranks and needs all its digits, which is the writer's worst case. */
static inline double value_of(int64_t step, int scalar, int rank)
{
    return (double)(step + scalar) * 0.1234567890123457 + rank * 0.7071067811865476;
}

static inline void log_step(train_context_t *ctx, int64_t step, int rank)
{
    static const char *const names[SCALARS] = {
        "train/metric_0", "train/metric_1", "train/metric_2", "train/metric_3", "train/metric_4",
        "train/metric_5", "train/metric_6", "train/metric_7", "train/metric_8", "train/metric_9"};
    train_step(ctx, step);
    for (int scalar = 0; scalar < SCALARS; scalar++)
        train_log(ctx, names[scalar], value_of(step, scalar, rank));
}

#endif
