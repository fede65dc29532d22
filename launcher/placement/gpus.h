/* The GPUs that this process may hand out. */
#pragma once

#include "placement/placement.h"

enum {
    MAX_GPUS = 64
};

/* Those in `visible` (the value of their vendor's variable), or else all. Indexes count in PCI
 * order. The topology must hold PCI devices; `nearby` points into it. Returns how many there are.
 */
int gpus_find(hwloc_topology_t topology, const char *visible, gpu_t gpus[MAX_GPUS]);
