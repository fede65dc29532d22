#include "placement/placement.h"

enum {
    DISPLAY_CLASS = 0x03
};

static uint64_t in_bus_order(const pci_address_t *address)
{
    return (uint64_t)address->domain << 24 | address->bus << 16 | address->device << 8
           | address->function;
}

static int compare_addresses(const void *left, const void *right)
{
    uint64_t a = in_bus_order(left), b = in_bus_order(right);
    return (a > b) - (a < b);
}

static int find_on_bus(const gpu_vendor_t *vendor, hwloc_topology_t topology,
                       pci_address_t devices[MAX_GPUS])
{
    int count = 0;
    for (hwloc_obj_t device = NULL;
         count < MAX_GPUS && (device = hwloc_get_next_pcidev(topology, device));) {
        const struct hwloc_pcidev_attr_s *pci = &device->attr->pcidev;
        pci_address_t address = {pci->domain, pci->bus, pci->dev, pci->func};
        if (pci->vendor_id == vendor->pci_vendor && pci->class_id >> 8 == DISPLAY_CLASS
            && vendor->is_accessible(address))
            devices[count++] = address;
    }
    qsort(devices, (size_t)count, sizeof *devices, compare_addresses);
    return count;
}

static hwloc_cpuset_t cpus_near(hwloc_topology_t topology, pci_address_t address)
{
    hwloc_obj_t device = hwloc_get_pcidev_by_busid(topology, address.domain, address.bus,
                                                   address.device, address.function);
    return device ? hwloc_get_non_io_ancestor_obj(topology, device)->cpuset : NULL;
}

int gpus_find(hwloc_topology_t topology, const char *visible, gpu_t gpus[MAX_GPUS])
{
    pci_address_t devices[MAX_GPUS] = {0};
    const gpu_vendor_t *vendor = gpu_vendor();
    int device_count =
        vendor->list ? vendor->list(devices) : find_on_bus(vendor, topology, devices);
    int count = 0;
    buffer_auto_t list = {0};
    gpu_list_visible(vendor, visible, device_count ? device_count : vendor->device_count(), &list);
    for (const char *at = buffer_text(&list); *at && count < MAX_GPUS; count++) {
        int length = (int)strcspn(at, ",");
        snprintf(gpus[count].name, sizeof gpus[count].name, "%.*s", length, at);
        int index = gpu_find_named(gpus[count].name, devices, device_count);
        gpus[count].nearby = index < 0 ? NULL : cpus_near(topology, devices[index]);
        at += length + (at[length] == ',');
    }
    return count;
}
