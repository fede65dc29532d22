/* Stands in for NVIDIA's library: three GPUs, of which the last cannot tell its utilization.
 * With MOCK_NVML=broken the driver is missing; with MOCK_NVML=stuck it never answers. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    SUCCESS = 0,
    INVALID_ARGUMENT = 2,
    NOT_SUPPORTED = 3,
    DRIVER_NOT_LOADED = 9
};

#define CALL(name, ...) \
    int name(__VA_ARGS__); \
    int name(__VA_ARGS__)

static unsigned devices[] = {1, 2, 3};

CALL(nvmlInit_v2, void)
{
    const char *mode = getenv("MOCK_NVML");
    while (mode && !strcmp(mode, "stuck"))
        pause();
    return mode ? DRIVER_NOT_LOADED : SUCCESS;
}

CALL(nvmlDeviceGetCount_v2, unsigned *count)
{
    *count = 3;
    return SUCCESS;
}

CALL(nvmlDeviceGetHandleByIndex_v2, unsigned index, unsigned **device)
{
    *device = &devices[index % 3];
    return index < 3 ? SUCCESS : INVALID_ARGUMENT;
}

CALL(nvmlDeviceGetHandleByUUID, const char *uuid, unsigned **device)
{
    return nvmlDeviceGetHandleByIndex_v2((unsigned)(uuid[strlen("GPU-")] - 'a'), device);
}

CALL(nvmlDeviceGetUtilizationRates, const unsigned *device, unsigned rates[2])
{
    rates[0] = 10 * *device;
    rates[1] = 99;
    return *device == 3 ? NOT_SUPPORTED : SUCCESS;
}

CALL(nvmlDeviceGetMemoryInfo, const unsigned *device, unsigned long long total_free_used[3])
{
    total_free_used[0] = 80000000000;
    total_free_used[2] = 1000000000ULL * *device;
    total_free_used[1] = total_free_used[0] - total_free_used[2];
    return SUCCESS;
}

CALL(nvmlDeviceGetPowerUsage, const unsigned *device, unsigned *milliwatts)
{
    *milliwatts = 100500 * *device;
    return SUCCESS;
}

CALL(nvmlDeviceGetTemperature, const unsigned *device, int sensor, unsigned *degrees)
{
    *degrees = 40 + *device;
    return sensor == 0 ? SUCCESS : INVALID_ARGUMENT;
}
