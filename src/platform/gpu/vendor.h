/* What differs between makers of GPUs. To add one, fill in a gpu_vendor_t in a file of its own, and
 * list it in vendor.c. */
#pragma once

#include "base/base.h"

typedef struct pci_address {
    unsigned domain, bus, device, function;
} pci_address_t;

/* Means over the visible GPUs; NaN where none of them tells. */
typedef struct gpu_readings {
    double busy_percent, used_bytes, total_bytes, power_w, temperature_c;
} gpu_readings_t;

typedef struct gpu_vendor {
    unsigned pci_vendor, pci_class;
    const char *visible_variable; /* it narrows the GPUs that a process sees */
    const char *bus_order[2]; /* a variable and its value, which make indexes count in PCI order */
    int (*device_count)(void);
    /* Is this the start of an entry of the visible variable? Its list ends at one that is not. */
    bool (*is_entry)(const char *text);
    /* May this process use the device; and is it the one that an entry, not an index, names? */
    bool (*is_accessible)(pci_address_t device);
    bool (*has_name)(pci_address_t device, const char *name);
    gpu_readings_t (*read)(void);
} gpu_vendor_t;

extern const gpu_vendor_t nvidia_vendor;

/* The first whose GPUs this host has; if it has none, the first of all. */
const gpu_vendor_t *gpu_vendor(void);
/* Appends the GPUs that this value of the visible variable (NULL if unset) leaves, with commas
 * between them, and returns their number. */
int gpu_list_visible(const gpu_vendor_t *vendor, const char *visible, int device_count,
                     buffer_t *list);

/* NVIDIA's management library, loaded when first wanted. Without it there are simply no GPUs. */
gpu_readings_t nvml_read(void);
