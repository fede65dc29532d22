/* NVIDIA's management library, loaded when first wanted. Without it there are simply no GPUs. */
#pragma once

/* Means over the GPUs that CUDA_VISIBLE_DEVICES leaves; NaN where none of them tells. */
typedef struct gpu_readings {
    double busy_percent, used_bytes, total_bytes, power_w, temperature_c;
} gpu_readings_t;

gpu_readings_t nvml_read(void);
