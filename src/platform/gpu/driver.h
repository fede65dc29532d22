/* What differs between drivers of GPUs, for copying their memory. To add one, fill in a
 * gpu_driver_t in a file of its own, and list it in device_memory.c. */
#pragma once

#include "base/base.h"

typedef struct gpu_driver gpu_driver_t;

/* A context of a device, with our stream in it. It lasts for good. */
typedef struct device {
    const gpu_driver_t *driver;
    void *context, *stream, *event;
} device_t;

/* Any thread may call these. 0 is success, and any other result is the driver's own error. */
struct gpu_driver {
    const char *name;
    /* Finds its functions, if the program has loaded it. */
    bool (*attach)(void);
    /* Sets *context to NULL for memory of the host's. */
    int (*find_context)(const void *pointer, void **context);
    int (*open)(device_t *device); /* given its context */
    /* Later copies follow what is now in the program's stream or, without one, on the device. */
    int (*follow)(const device_t *device, bool has_stream, void *stream);
    int (*begin_copy)(const device_t *device, void *to, const void *from, size_t bytes,
                      bool to_host);
    int (*wait)(const device_t *device);
    /* For every device of the driver's. */
    int (*pin)(const device_t *device, void *memory, size_t bytes);
    int (*unpin)(const device_t *device, void *memory);
};

extern const gpu_driver_t cuda_driver;
