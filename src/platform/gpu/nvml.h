/* NVIDIA's management library, loaded when first wanted. Without it there are simply no GPUs. */
#pragma once

#include "platform/gpu/vendor.h"

gpu_readings_t nvml_read(void);
