#include "platform/gpu/vendor.h"

#include "base/libraries/private_library.h"

enum {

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
    void *devices[MAX_GPUS];
    int device_count;
} nvml;

/* NVML itself ignores CUDA_VISIBLE_DEVICES. Its indexes are in PCI order. */
static void find_devices(unsigned count)
{
    buffer_auto_t list = {0};
    gpu_list_visible(&nvidia_vendor, getenv(nvidia_vendor.visible_variable), (int)count, &list);
    for (const char *at = buffer_text(&list); *at && nvml.device_count < MAX_GPUS;) {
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
    static const library_function_t functions[] = {
        {"nvmlInit_v2", &nvml.init},
        {"nvmlDeviceGetCount_v2", &nvml.count},
        {"nvmlDeviceGetHandleByIndex_v2", &nvml.by_index},
        {"nvmlDeviceGetHandleByUUID", &nvml.by_uuid},
        {"nvmlDeviceGetUtilizationRates", &nvml.utilization},
        {"nvmlDeviceGetMemoryInfo", &nvml.memory},
        {"nvmlDeviceGetPowerUsage", &nvml.power},
        {"nvmlDeviceGetTemperature", &nvml.temperature}};
    unsigned count;
    if (private_library_load("libnvidia-ml.so.1", NULL, functions, COUNT_OF(functions))
        && nvml.init() == 0 && nvml.count(&count) == 0)
        find_devices(count);
}

gpu_readings_t nvml_read(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    mean_t busy = {0}, used = {0}, total = {0}, power = {0}, temperature = {0};
    for (int i = 0; i < nvml.device_count; i++) {
        void *device = nvml.devices[i];
        utilization_t use = {0};
        device_memory_t memory = {0};
        unsigned milliwatts = 0, degrees = 0;
        /* Any one of these may be unsupported while the others work. */
        bool has_memory = !nvml.memory(device, &memory);
        mean_add(&used, has_memory ? (double)memory.used : NAN);
        mean_add(&total, has_memory ? (double)memory.total : NAN);
        mean_add(&busy, nvml.utilization(device, &use) ? NAN : (double)use.gpu);
        mean_add(&power, nvml.power(device, &milliwatts) ? NAN : milliwatts / 1000.0);
        mean_add(&temperature,
                 nvml.temperature(device, SENSOR_GPU, &degrees) ? NAN : (double)degrees);
    }
    return (gpu_readings_t){MEAN_OF(busy), MEAN_OF(used), MEAN_OF(total), MEAN_OF(power),
                            MEAN_OF(temperature)};
}
