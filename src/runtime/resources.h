/* What this process may run on. */
#pragma once

#include "base/base.h"

/* An object with host, pid, cpus, cpu_count, numa_node, gpus and gpu_count. NULL without memory. */
json_t *resources_describe(void);
