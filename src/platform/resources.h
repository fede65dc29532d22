/* What this process may run on. */
#pragma once

#include "base/buffer.h"

#include <jansson.h>

/* An object with host, pid, cpus, cpu_count, numa_node, gpus and gpu_count. NULL without memory. */
json_t *resources_describe(void);

/* How many NVIDIA GPUs this host has device files for. */
int gpu_device_count(void);

/* Appends the GPUs that this value of CUDA_VISIBLE_DEVICES (NULL if unset) leaves, with commas
 * between them, and returns their number. */
int gpu_list_visible(const char *visible, int device_count, buffer_t *list);
