/* AMD's GPUs, through the files of the amdgpu driver. */
#include "platform/gpu/vendor.h"
#include "platform/process.h"

#include <strings.h>

#define NODES "/sys/class/kfd/kfd/topology/nodes"

/* ROCm numbers the GPUs in the order of these nodes, and passes over those that it cannot open. */
static int list(pci_address_t devices[MAX_GPUS])
{
    int count = 0;
    for (int node = 0; count < MAX_GPUS && path_exists(path_format(NODES "/%d", node).text);
         node++) {
        char text[4096];
        uint64_t simds, location, minor, domain = 0;
        if (!kernel_file_read(path_format(NODES "/%d/properties", node).text, text, sizeof text)
            || !kernel_text_number(text, "simd_count ", &simds) || !simds
            || !kernel_text_number(text, "location_id ", &location)
            || !kernel_text_number(text, "drm_render_minor ", &minor)
            || access(path_format("/dev/dri/renderD%" PRIu64, minor).text, R_OK | W_OK) != 0)
            continue;
        kernel_text_number(text, "domain ", &domain);
        /* In place of the function, the partitions of one GPU have their numbers. */
        devices[count++] =
            (pci_address_t){(unsigned)domain, location >> 8 & 0xff, location >> 3 & 0x1f, 0};
    }
    return count;
}

static int device_count(void)
{
    pci_address_t devices[MAX_GPUS];
    return list(devices);
}

static bool is_entry(const char *text)
{
    return is_digit(*text) || text_starts_with(text, "GPU-");
}

static path_t directory_of(pci_address_t device)
{
    return path_format("/sys/bus/pci/devices/%s", pci_name(device).text);
}

static bool has_name(pci_address_t device, const char *name)
{
    char id[64];
    return kernel_file_read(path_join(directory_of(device).text, "unique_id").text, id, sizeof id)
           && strcasecmp(name, path_format("GPU-%.*s", (int)strcspn(id, "\n"), id).text) == 0;
}

static double number_in(const path_t *directory, const char *file)
{
    char text[32];
    uint64_t number;
    return kernel_file_read(path_join(directory->text, file).text, text, sizeof text)
                   && kernel_text_number(text, "", &number)
               ? (double)number
               : NAN;
}

static double either(double first, double second)
{
    return isnan(first) ? second : first;
}

static path_t sensors_of(const path_t *directory)
{
    strings_auto_t names = {0};
    path_t top = path_join(directory->text, "hwmon");
    directory_list(top.text, "hwmon", &names);
    return names.count ? path_join(top.text, names.all[0]) : top;
}

/* Any of the files may be missing, by the model. */
static gpu_readings_t read_visible(void)
{
    pci_address_t devices[MAX_GPUS];
    int count = list(devices);
    buffer_auto_t visible = {0};
    gpu_list_own(&visible);
    mean_t busy = {0}, used = {0}, total = {0}, power = {0}, temperature = {0};
    for (const char *at = buffer_text(&visible); *at;) {
        int length = (int)strcspn(at, ",");
        int index = gpu_find_named(path_format("%.*s", length, at).text, devices, count);
        at += length + (at[length] == ',');
        if (index < 0)
            continue;
        path_t directory = directory_of(devices[index]), sensors = sensors_of(&directory);
        mean_add(&busy, number_in(&directory, "gpu_busy_percent"));
        mean_add(&used, number_in(&directory, "mem_info_vram_used"));
        mean_add(&total, number_in(&directory, "mem_info_vram_total"));
        mean_add(&power,
                 either(number_in(&sensors, "power1_average"), number_in(&sensors, "power1_input"))
                     / 1e6);
        mean_add(&temperature,
                 either(number_in(&sensors, "temp1_input"), number_in(&sensors, "temp2_input"))
                     / 1e3);
    }
    return (gpu_readings_t){MEAN_OF(busy), MEAN_OF(used), MEAN_OF(total), MEAN_OF(power),
                            MEAN_OF(temperature)};
}

const gpu_vendor_t amd_vendor = {
    "ROCR_VISIBLE_DEVICES",
    {"HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"},
    .device_count = device_count,
    .is_entry = is_entry,
    .list = list,
    .has_name = has_name,
    .read = read_visible};
