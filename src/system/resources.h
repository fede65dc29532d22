/* What this process may run on. */
#ifndef TRAIN_SYSTEM_RESOURCES_H
#define TRAIN_SYSTEM_RESOURCES_H

#include "base/json.h"

/* An object with host, pid, cpus, cpu_count, numa_node, gpus and gpu_count. NULL without memory. */
json_t *resources_describe(void);

/* How many NVIDIA GPUs this host has device files for. */
int gpu_device_count(void);

#endif
