/* Memory, CPU and GPU readings, in the units that we show. What cannot be read is NaN, never 0. */
#pragma once

#include "platform/cgroup.h"

typedef enum reading {
    READING_MEMORY_GB, /* of the machine */
    READING_MEMORY_TOTAL_GB,
    READING_CGROUP_GB,
    READING_LIMIT_GB,    /* the least of the machine's memory and its groups' limits */
    READING_LIMIT_SHARE, /* how much of the nearer limit is taken by what cannot be dropped */
    READING_CPU_PERCENT, /* of the machine, since the last reading */
    READING_CPU_TEMPERATURE_C,
    READING_PROCESS_GB,
    READING_PROCESS_PEAK_GB,
    READING_PROCESS_CPU_PERCENT, /* of one core, since the last reading */
    READING_GPU_PERCENT,
    READING_GPU_GB,
    READING_GPU_TOTAL_GB,
    READING_GPU_POWER_W,
    READING_GPU_TEMPERATURE_C,
    READING_COUNT,
} reading_t;

/* Bits. Each refreshes the readings that come from one place. */
enum {
    READ_MEMORY = 1,
    READ_CGROUP = 2, /* with READ_MEMORY */
    READ_CPU = 4,
    READ_TEMPERATURE = 8,
    READ_PROCESS = 16,
    READ_GPU = 32,
};

/* It may be copied as it is. */
typedef struct readings {
    double values[READING_COUNT];
    unsigned sources;
    const char *root;
    cgroup_t cgroup;
    path_t thermometer;
    uint64_t busy_ticks, all_ticks;
    double process_cpu_s, time;
} readings_t;

/* `root` goes before /proc and /sys: "" for the real ones. It must outlive the readings. */
void readings_init(readings_t *readings, const char *root, unsigned sources);
void readings_refresh(readings_t *readings);
