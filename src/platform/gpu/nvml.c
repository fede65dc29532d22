#include "platform/gpu/nvml.h"

#include <dlfcn.h>

enum {
    MOST_DEVICES = 64,
    SENSOR_GPU = 0
};

typedef struct utilization {
    unsigned gpu, memory;
} utilization_t;

typedef struct device_memory {
    unsigned long long total, free, used;
} device_memory_t;

/* Each call returns 0 for success. */
static struct {
    int (*init)(void);
    int (*count)(unsigned *);
    int (*by_index)(unsigned, void **);
    int (*by_uuid)(const char *, void **);
    int (*utilization)(void *, utilization_t *);
    int (*memory)(void *, device_memory_t *);
    int (*power)(void *, unsigned *);
    int (*temperature)(void *, int, unsigned *);
    void *devices[MOST_DEVICES];
    int device_count;
} nvml;

static bool bind(void *library, const char *name, void *function)
{
    void *address = dlsym(library, name);
    memcpy(function, &address, sizeof address);
    return address != NULL;
}

/* NVML itself ignores CUDA_VISIBLE_DEVICES. Its indexes are in PCI order. */
static void find_devices(unsigned count)
{
    buffer_auto_t list = {0};
    gpu_list_visible(&nvidia_vendor, getenv(nvidia_vendor.visible_variable), (int)count, &list);
    for (const char *at = buffer_text(&list); *at && nvml.device_count < MOST_DEVICES;) {
        int length = (int)strcspn(at, ",");
        path_t name = path_format("%.*s", length, at);
        void **device = &nvml.devices[nvml.device_count];
        int64_t index;
        int error = text_to_int(name.text, &index) ? nvml.by_index((unsigned)index, device)
                                                   : nvml.by_uuid(name.text, device);
        nvml.device_count += !error;
        at += length + (at[length] == ',');
    }
}

/* It stays loaded and initialized for good: the program may be using it too. */
static void load(void)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
    unsigned count;
    if (library && bind(library, "nvmlInit_v2", &nvml.init)
        && bind(library, "nvmlDeviceGetCount_v2", &nvml.count)
        && bind(library, "nvmlDeviceGetHandleByIndex_v2", &nvml.by_index)
        && bind(library, "nvmlDeviceGetHandleByUUID", &nvml.by_uuid)
        && bind(library, "nvmlDeviceGetUtilizationRates", &nvml.utilization)
        && bind(library, "nvmlDeviceGetMemoryInfo", &nvml.memory)
        && bind(library, "nvmlDeviceGetPowerUsage", &nvml.power)
        && bind(library, "nvmlDeviceGetTemperature", &nvml.temperature) && nvml.init() == 0
        && nvml.count(&count) == 0)
        find_devices(count);
}

typedef struct mean {
    double sum;
    int count;
} mean_t;

static void add(mean_t *mean, int error, double value)
{
    mean->sum += error ? 0 : value;
    mean->count += !error;
}

static double mean_of(mean_t mean)
{
    return mean.count ? mean.sum / mean.count : NAN;
}

gpu_readings_t nvml_read(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    mean_t busy = {0}, used = {0}, total = {0}, power = {0}, temperature = {0};
    for (int i = 0; i < nvml.device_count; i++) {
        utilization_t utilization = {0};
        device_memory_t memory = {0};
        unsigned milliwatts = 0, degrees = 0;
        /* Any one of these may be unsupported while the others work. */
        int error = nvml.utilization(nvml.devices[i], &utilization);
        add(&busy, error, utilization.gpu);
        error = nvml.memory(nvml.devices[i], &memory);
        add(&used, error, (double)memory.used);
        add(&total, error, (double)memory.total);
        error = nvml.power(nvml.devices[i], &milliwatts);
        add(&power, error, milliwatts / 1000.0);
        error = nvml.temperature(nvml.devices[i], SENSOR_GPU, &degrees);
        add(&temperature, error, degrees);
    }
    return (gpu_readings_t){mean_of(busy), mean_of(used), mean_of(total), mean_of(power),
                            mean_of(temperature)};
}
