#include "platform/gpu/vendor.h"
#include "platform/process.h"

static int device_count(void)
{
    strings_auto_t devices = {0};
    int count = 0;
    directory_list("/dev", "nvidia", &devices);
    for (size_t i = 0; i < devices.count; i++)
        count += is_digit(devices.all[i][strlen("nvidia")]);
    return count;
}

static bool is_entry(const char *text)
{
    return is_digit(*text) || text_starts_with(text, "GPU-") || text_starts_with(text, "MIG-");
}

static bool driver_describes(pci_address_t device, char *text, size_t size)
{
    path_t path = path_format("/proc/driver/nvidia/gpus/%s/information", pci_name(device).text);
    return kernel_file_read(path.text, text, size);
}

/* A container or a scheduler hides the GPUs of other jobs, and CUDA numbers only the rest. */
static bool is_accessible(pci_address_t device)
{
    char text[2048];
    uint64_t minor;
    if (!driver_describes(device, text, sizeof text)
        || !kernel_text_number(text, "Device Minor:", &minor))
        return !path_exists("/proc/driver/nvidia/gpus");
    file_t file;
    train_status_t status =
        file_open(&file, path_format("/dev/nvidia%d", (int)minor).text, O_RDONLY);
    return file_close(&file, status) == TRAIN_OK;
}

static bool has_name(pci_address_t device, const char *name)
{
    char text[2048];
    return driver_describes(device, text, sizeof text) && strstr(text, name);
}

const gpu_vendor_t nvidia_vendor = {
    "CUDA_VISIBLE_DEVICES",       .bus_order = {"CUDA_DEVICE_ORDER", "PCI_BUS_ID"},
    .device_count = device_count, .is_entry = is_entry,
    .pci_vendor = 0x10de,         .is_accessible = is_accessible,
    .has_name = has_name,         .read = nvml_read};
