
#include "metrics/object.h"

#define LOWER TRAIN_LOWER_IS_BETTER
#define NEITHER TRAIN_DIRECTION_UNKNOWN
#define ALONE(reading, label) reading, label, reading

const system_metric_t system_metrics[] = {
    {"CPU Memory", SYSTEM_PREFIX "memory_gb", "The machine's used memory", "Gb", LOWER, READ_MEMORY,
     READING_MEMORY_GB, "RAM Used", READING_MEMORY_TOTAL_GB},
    {"CPU Usage", SYSTEM_PREFIX "cpu_percent", "The mean use of the machine's CPUs", "%", LOWER,
     READ_CPU, ALONE(READING_CPU_PERCENT, "CPU Usage")},
    {"CPU Temperature", SYSTEM_PREFIX "cpu_temperature_c", "The CPU's temperature", "\u00b0C",
     LOWER, READ_TEMPERATURE, ALONE(READING_CPU_TEMPERATURE_C, "CPU Temperature")},
    {"Process Memory", SYSTEM_PREFIX "process_memory_gb", "A rank's resident memory", "Gb", LOWER,
     READ_PROCESS, ALONE(READING_PROCESS_GB, "Process Memory")},
    {"Process Peak Memory", SYSTEM_PREFIX "process_peak_memory_gb",
     "The most resident memory that a rank has had", "Gb", LOWER, READ_PROCESS,
     ALONE(READING_PROCESS_PEAK_GB, "Process Peak Memory")},
    {"Cgroup Memory", SYSTEM_PREFIX "cgroup_memory_gb",
     "The working set of the job's control group", "Gb", LOWER, READ_MEMORY | READ_CGROUP,
     READING_CGROUP_GB, "Cgroup Used", READING_LIMIT_GB},
    {"Memory Limit", SYSTEM_PREFIX "memory_limit_gb",
     "The memory at which the kernel would kill the job", "Gb", NEITHER, READ_MEMORY | READ_CGROUP,
     ALONE(READING_LIMIT_GB, "Memory Limit")},
    {"GPU Usage", SYSTEM_PREFIX "gpu_percent", "The share of time in which a GPU is busy", "%",
     TRAIN_HIGHER_IS_BETTER, READ_GPU, ALONE(READING_GPU_PERCENT, "GPU Usage")},
    {"GPU Memory", SYSTEM_PREFIX "gpu_memory_gb", "A GPU's used memory", "Gb", LOWER, READ_GPU,
     READING_GPU_GB, "GPU Memory Used", READING_GPU_TOTAL_GB},
    {"GPU Power", SYSTEM_PREFIX "gpu_power_w", "The power that a GPU draws", "W", LOWER, READ_GPU,
     ALONE(READING_GPU_POWER_W, "GPU Power")},
    {"GPU Temperature", SYSTEM_PREFIX "gpu_temperature_c", "A GPU's temperature", "\u00b0C", LOWER,
     READ_GPU, ALONE(READING_GPU_TEMPERATURE_C, "GPU Temperature")},
    {"Process CPU Usage", SYSTEM_PREFIX "process_cpu_percent", "A rank's CPU use; 100 is one core",
     "%", NEITHER, READ_PROCESS, ALONE(READING_PROCESS_CPU_PERCENT, "Process CPU Usage")},
    {0},
};

typedef struct system_state {
    size_t size;
    const system_metric_t *metric;
    double refreshed;
    readings_t readings;
} system_state_t;

static void refresh_if_due(system_state_t *state)
{
    double now = clock_now();
    if (now - state->refreshed < READINGS_REFRESH_S)
        return;
    readings_refresh(&state->readings);
    state->refreshed = now;
}

static double latest(const void *state)
{
    const system_state_t *own = state;
    return own->readings.values[own->metric->reading];
}

static train_status_t update(void *state, const train_metric_input_t *input,
                             const train_progress_t *progress, double *value, double *weight)
{
    (void)input, (void)progress;
    refresh_if_due(state);
    *value = latest(state);
    *weight = !isnan(*value);
    return TRAIN_OK;
}

static void display(const void *state, char *text, size_t size)
{
    const system_state_t *own = state;
    const system_metric_t *metric = own->metric;
    bool has_total = metric->total != metric->reading;
    if (isnan(latest(state)))
        snprintf(text, size, "%s: unavailable", metric->label);
    else
        snprintf(text, size, "%s: %s%s%s %s", metric->label, fixed_point(latest(state), 2).text,
                 has_total ? " / " : "",
                 has_total ? fixed_point(own->readings.values[metric->total], 2).text : "",
                 metric->unit);
}

train_status_t train_metric_create_builtin(train_builtin_t kind, const char *name,
                                           train_metric_t **metric)
{
    if ((unsigned)kind > TRAIN_METRIC_GPU_TEMPERATURE)
        return error_report(FAIL(TRAIN_ERR_ARGUMENT, "%d is not a built-in metric", (int)kind));
    if (kind < TRAIN_METRIC_CPU_MEMORY)
        return score_metric_create(kind, name, metric);

    system_state_t state = {sizeof state, &system_metrics[kind - TRAIN_METRIC_CPU_MEMORY],
                            .refreshed = -INFINITY};
    readings_init(&state.readings, "", state.metric->sources);
    refresh_if_due(&state);
    train_metric_class_t class = {0,
                                  state.metric->name,
                                  state.metric->description,
                                  state.metric->unit,
                                  state.metric->direction,
                                  .update = update,
                                  .display = display,
                                  .running_value = latest};
    TRY(metric_create_plain(class, name, &state, metric));
    (*metric)->value = latest(&state);
    return TRAIN_OK;
}
