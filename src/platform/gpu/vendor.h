/* What differs between makers of GPUs. To add one, fill in a gpu_vendor_t in a file of its own, and
 * list it in vendor.c. */
#pragma once

#include "base/base.h"

enum {
    MAX_GPUS = 64
};

typedef struct pci_address {
    unsigned domain, bus, device, function;
} pci_address_t;

/* Such as "0000:c1:00.0". */
path_t pci_name(pci_address_t device);

/* Means over the visible GPUs; NaN where none of them tells. */
typedef struct gpu_readings {
    double busy_percent, used_bytes, total_bytes, power_w, temperature_c;
} gpu_readings_t;

typedef struct gpu_vendor {
    const char *visible_variable; /* it narrows the GPUs that a process sees */
    /* The first of these that is set narrows them further, by indexes into what is left. */
    const char *inner_variables[3];
    const char *bus_order[2]; /* a variable and its value, which make indexes count as we do */
    int (*device_count)(void);
    /* Is this the start of an entry of the visible variable? Its list ends at one that is not. */
    bool (*is_entry)(const char *text);
    /* Those that this process may use, in the order of their indexes. NULL if they are to be found
     * on the bus, by `pci_vendor` and `is_accessible`. */
    int (*list)(pci_address_t devices[MAX_GPUS]);
    unsigned pci_vendor;
    bool (*is_accessible)(pci_address_t device);
    /* Optional: is it the one that an entry, not an index, names? */
    bool (*has_name)(pci_address_t device, const char *name);
    gpu_readings_t (*read)(void); /* optional */
} gpu_vendor_t;

extern const gpu_vendor_t nvidia_vendor, amd_vendor, intel_vendor;

/* The first whose GPUs this host has; if it has none, the first of all. The rest go by it. */
const gpu_vendor_t *gpu_vendor(void);

/* What this process's variables leave, as a value of the visible variable. NULL if none is set. */
const char *gpu_visible_list(buffer_t *room);
/* Sets them to leave this list. */
void gpu_make_visible(const char *list);
/* Appends the GPUs that this value of the visible variable (NULL if unset) leaves, with commas
 * between them, and returns their number. The second does so for this process. */
int gpu_list_visible(const gpu_vendor_t *vendor, const char *visible, int device_count,
                     buffer_t *list);
int gpu_list_own(buffer_t *list);
/* The place among `devices` of the one that an entry of such a list names, or -1. */
int gpu_find_named(const char *name, const pci_address_t *devices, int count);

/* It differs between two processes of a host that see different GPUs, even under the same names. */
uint32_t gpu_view_id(void);

/* NVIDIA's management library, loaded when first wanted. Without it there are simply no GPUs. */
gpu_readings_t nvml_read(void);
