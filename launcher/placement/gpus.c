#include "placement/placement.h"
#include "platform/gpu/vendor.h"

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

static pci_address_t address_of(hwloc_obj_t device)
{
    const struct hwloc_pcidev_attr_s *pci = &device->attr->pcidev;
    return (pci_address_t){pci->domain, pci->bus, pci->dev, pci->func};
}

static int find_devices(const gpu_vendor_t *vendor, hwloc_topology_t topology,
                        hwloc_obj_t devices[MAX_GPUS])
{
    int count = 0;
    for (hwloc_obj_t device = NULL;
         count < MAX_GPUS && (device = hwloc_get_next_pcidev(topology, device));)
        if (device->attr->pcidev.vendor_id == vendor->pci_vendor
            && device->attr->pcidev.class_id >> 8 == vendor->pci_class
            && vendor->is_accessible(address_of(device)))
            devices[count++] = device;
    qsort(devices, (size_t)count, sizeof(hwloc_obj_t), compare_addresses);
    return count;
}

static hwloc_obj_t device_named(const gpu_vendor_t *vendor, const char *name, hwloc_obj_t *devices,
                                int count)
{
    int64_t index;
    if (text_to_int(name, &index))
        return index < count ? devices[index] : NULL;
    for (int i = 0; i < count; i++)
        if (vendor->has_name(address_of(devices[i]), name))
            return devices[i];
    return NULL;
}

int gpus_find(hwloc_topology_t topology, const char *visible, gpu_t gpus[MAX_GPUS])
{
    hwloc_obj_t devices[MAX_GPUS] = {0};
    const gpu_vendor_t *vendor = gpu_vendor();
    int device_count = find_devices(vendor, topology, devices), count = 0;
    buffer_auto_t list = {0};
    gpu_list_visible(vendor, visible, device_count ? device_count : vendor->device_count(), &list);
    for (const char *at = buffer_text(&list); *at && count < MAX_GPUS; count++) {
        int length = (int)strcspn(at, ",");
        snprintf(gpus[count].name, sizeof gpus[count].name, "%.*s", length, at);
        hwloc_obj_t device = device_named(vendor, gpus[count].name, devices, device_count);
        gpus[count].nearby =
            device ? hwloc_get_non_io_ancestor_obj(topology, device)->cpuset : NULL;
        at += length + (at[length] == ',');
    }
    return count;
}
