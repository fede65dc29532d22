#include "placement/gpus.h"

#include "base/file.h"
#include "base/number/number.h"
#include "platform/process.h"
#include "platform/resources.h"

#include <stdio.h>

enum {
    NVIDIA_VENDOR = 0x10de,
    DISPLAY_CLASS = 0x03
};

static uint64_t bus_address(hwloc_obj_t device)
{
    const struct hwloc_pcidev_attr_s *pci = &device->attr->pcidev;
    return (uint64_t)pci->domain << 24 | (uint64_t)pci->bus << 16 | (uint64_t)pci->dev << 8
           | pci->func;
}

static int compare_addresses(const void *left, const void *right)
{
    uint64_t a = bus_address(*(const hwloc_obj_t *)left),
             b = bus_address(*(const hwloc_obj_t *)right);
    return (a > b) - (a < b);
}

static bool driver_describes(hwloc_obj_t device, char *text, size_t size)
{
    const struct hwloc_pcidev_attr_s *pci = &device->attr->pcidev;
    path_t path = path_format("/proc/driver/nvidia/gpus/%04x:%02x:%02x.%x/information", pci->domain,
                              pci->bus, pci->dev, pci->func);
    return kernel_file_read(path.text, text, size);
}

/* A container or a scheduler hides the GPUs of other jobs, and CUDA numbers only the rest. */
static bool is_accessible(hwloc_obj_t device)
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

static int find_devices(hwloc_topology_t topology, hwloc_obj_t devices[MAX_GPUS])
{
    int count = 0;
    for (hwloc_obj_t device = NULL;
         count < MAX_GPUS && (device = hwloc_get_next_pcidev(topology, device));)
        if (device->attr->pcidev.vendor_id == NVIDIA_VENDOR
            && device->attr->pcidev.class_id >> 8 == DISPLAY_CLASS && is_accessible(device))
            devices[count++] = device;
    qsort(devices, (size_t)count, sizeof(hwloc_obj_t), compare_addresses);
    return count;
}

static hwloc_obj_t device_named(const char *name, hwloc_obj_t *devices, int count)
{
    int64_t index;
    if (text_to_int(name, &index))
        return index < count ? devices[index] : NULL;
    char text[2048];
    for (int i = 0; i < count; i++)
        if (driver_describes(devices[i], text, sizeof text) && strstr(text, name))
            return devices[i];
    return NULL;
}

int gpus_find(hwloc_topology_t topology, const char *visible, gpu_t gpus[MAX_GPUS])
{
    hwloc_obj_t devices[MAX_GPUS] = {0};
    int device_count = find_devices(topology, devices), count = 0;
    buffer_t list = {0};
    gpu_list_visible(visible, device_count ? device_count : gpu_device_count(), &list);
    for (const char *at = buffer_text(&list); *at && count < MAX_GPUS; count++) {
        int length = (int)strcspn(at, ",");
        snprintf(gpus[count].name, sizeof gpus[count].name, "%.*s", length, at);
        hwloc_obj_t device = device_named(gpus[count].name, devices, device_count);
        gpus[count].nearby =
            device ? hwloc_get_non_io_ancestor_obj(topology, device)->cpuset : NULL;
        at += length + (at[length] == ',');
    }
    buffer_free(&list);
    return count;
}
