#include "platform/readings.h"

#include "platform/gpu/vendor.h"
#include "platform/process.h"

#define BYTES_PER_GB 1e9

static bool read_below_root(const readings_t *readings, const char *path, char *text, size_t size)
{
    return kernel_file_read(path_format("%s%s", readings->root, path).text, text, size);
}

/* The kernel's "kB" is 1024 bytes. */
static double gigabytes(const char *text, const char *key)
{
    uint64_t kilobytes;
    return kernel_text_number(text, key, &kilobytes) ? (double)kilobytes * 1024 / BYTES_PER_GB
                                                     : NAN;
}

static void read_memory(readings_t *readings)
{
    char text[4096] = "";
    read_below_root(readings, "/proc/meminfo", text, sizeof text);
    double total = gigabytes(text, "MemTotal:"), available = gigabytes(text, "MemAvailable:");
    if (isnan(available))
        available = gigabytes(text, "MemFree:") + gigabytes(text, "Buffers:")
                    + gigabytes(text, "Cached:") + gigabytes(text, "SReclaimable:")
                    - gigabytes(text, "Shmem:");
    readings->values[READING_MEMORY_GB] = available <= total ? total - available : NAN;
    readings->values[READING_MEMORY_TOTAL_GB] = total;
}

static void read_cgroup(readings_t *readings)
{
    double *values = readings->values;
    cgroup_memory_t memory = cgroup_read_memory(&readings->cgroup);
    double limit = memory.has_limit ? (double)memory.limit_bytes / BYTES_PER_GB : NAN;
    double pinned = memory.has_use ? (double)memory.pinned_bytes / BYTES_PER_GB : NAN;
    values[READING_CGROUP_GB] = memory.has_use ? (double)memory.used_bytes / BYTES_PER_GB : NAN;
    values[READING_LIMIT_GB] = fmin(limit, values[READING_MEMORY_TOTAL_GB]);
    values[READING_LIMIT_SHARE] =
        fmax(pinned / limit, values[READING_MEMORY_GB] / values[READING_MEMORY_TOTAL_GB]);
}

static void read_cpu(readings_t *readings)
{
    /* user, nice, system, idle, iowait, irq, softirq, steal. Guests are inside the first two. */
    enum {
        IDLE = 3,
        IO_WAIT = 4,
        COLUMNS = 8
    };
    char text[256] = "";
    uint64_t busy = 0, all = 0;
    read_below_root(readings, "/proc/stat", text, sizeof text);
    const char *at = text_starts_with(text, "cpu ") ? text + 4 : NULL;
    for (int column = 0; column < COLUMNS && at; column++) {
        int64_t ticks = 0;
        at = number_parse_int(at + strspn(at, " "), text + strlen(text), &ticks);
        all += (uint64_t)ticks;
        busy += column == IDLE || column == IO_WAIT ? 0 : (uint64_t)ticks;
    }
    bool has_interval =
        readings->all_ticks && all > readings->all_ticks && busy >= readings->busy_ticks;
    readings->values[READING_CPU_PERCENT] =
        has_interval ? fmin(100, 100.0 * (double)(busy - readings->busy_ticks)
                                     / (double)(all - readings->all_ticks))
                     : NAN;
    readings->busy_ticks = busy;
    readings->all_ticks = all;
}

/* Looks through a class of devices for a CPU's sensor. */
static void find_thermometer(readings_t *readings, const char *class, const char *kind_file,
                             const char *value_file)
{
    static const char *const kinds[] = {"coretemp",    "k10temp",     "zenpower",
                                        "cpu_thermal", "cpu-thermal", "x86_pkg_temp"};
    path_t top = path_format("%s/sys/class/%s", readings->root, class);
    strings_auto_t devices = {0};
    directory_list(top.text, "", &devices);
    for (size_t i = 0; i < devices.count && !readings->thermometer.text[0]; i++) {
        char kind[64] = "";
        path_t device = path_join(top.text, devices.all[i]);
        kernel_file_read(path_join(device.text, kind_file).text, kind, sizeof kind);
        for (size_t k = 0; k < COUNT_OF(kinds); k++)
            if (text_starts_with(kind, kinds[k]))
                readings->thermometer = path_join(device.text, value_file);
    }
}

static void read_temperature(readings_t *readings)
{
    char text[32];
    int64_t millidegrees;
    bool readable = readings->thermometer.text[0]
                    && kernel_file_read(readings->thermometer.text, text, sizeof text)
                    && number_parse_int(text, text + strlen(text), &millidegrees);
    readings->values[READING_CPU_TEMPERATURE_C] = readable ? (double)millidegrees / 1000 : NAN;
}

static void read_process(readings_t *readings)
{
    char text[4096] = "";
    kernel_file_read_heads(path_format("%s/proc/self/status", readings->root).text, text,
                           sizeof text);
    readings->values[READING_PROCESS_GB] = gigabytes(text, "VmRSS:");
    readings->values[READING_PROCESS_PEAK_GB] = gigabytes(text, "VmHWM:");
    double cpu_s = clock_seconds(CLOCK_PROCESS_CPUTIME_ID), now = clock_now();
    readings->values[READING_PROCESS_CPU_PERCENT] =
        readings->time > 0 ? 100 * (cpu_s - readings->process_cpu_s) / (now - readings->time) : NAN;
    readings->process_cpu_s = cpu_s;
    readings->time = now;
}

static void read_gpus(readings_t *readings)
{
    if (!gpu_vendor()->read)
        return;
    gpu_readings_t gpus = gpu_vendor()->read();
    readings->values[READING_GPU_PERCENT] = gpus.busy_percent;
    readings->values[READING_GPU_GB] = gpus.used_bytes / BYTES_PER_GB;
    readings->values[READING_GPU_TOTAL_GB] = gpus.total_bytes / BYTES_PER_GB;
    readings->values[READING_GPU_POWER_W] = gpus.power_w;
    readings->values[READING_GPU_TEMPERATURE_C] = gpus.temperature_c;
}

void readings_init(readings_t *readings, const char *root, unsigned sources)
{
    *readings = (readings_t){.sources = sources, .root = root};
    for (int i = 0; i < READING_COUNT; i++)
        readings->values[i] = NAN;
    if (sources & READ_CGROUP)
        readings->cgroup = cgroup_find(root);
    if (sources & READ_TEMPERATURE) {
        find_thermometer(readings, "hwmon", "name", "temp1_input");
        find_thermometer(readings, "thermal", "type", "temp");
    }
}

void readings_refresh(readings_t *readings)
{
    /* In the order of their bits. */
    static void (*const readers[])(readings_t *) = {read_memory,      read_cgroup,  read_cpu,
                                                    read_temperature, read_process, read_gpus};
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        if (readings->sources & 1U << i)
            readers[i](readings);
}
