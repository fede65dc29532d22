/* NVIDIA's driver. The numbers and the names are those of cuda.h, where many a plain name is a
 * macro for a later version's. */
#include "base/libraries/private_library.h"
#include "platform/gpu/driver.h"

enum {
    ATTRIBUTE_CONTEXT = 1,
    ATTRIBUTE_MEMORY_TYPE = 2,
    ATTRIBUTE_IS_MANAGED = 8,
    ATTRIBUTE_ORDINAL = 9,
    MEMORY_OF_HOST = 1,
    ERROR_NOT_INITIALIZED = 3,
    ERROR_STUB_LIBRARY = 34,
    ERROR_NO_DEVICE = 100,
    STREAM_NON_BLOCKING = 1,
    EVENT_DISABLE_TIMING = 2,
    REGISTER_PORTABLE = 1,
    CAPTURE_RELAXED = 2,
    MOST_ORDINALS = 64
};

#define FUNCTIONS(X) \
    X(cuPointerGetAttributes, (unsigned, const int *, void **, uint64_t)) \
    X(cuDeviceGet, (int *, int)) \
    X(cuDevicePrimaryCtxRetain, (void **, int)) \
    X(cuCtxPushCurrent_v2, (void *)) \
    X(cuCtxPopCurrent_v2, (void **)) \
    X(cuCtxSynchronize, (void)) \
    X(cuThreadExchangeStreamCaptureMode, (int *)) \
    X(cuStreamCreate, (void **, unsigned)) \
    X(cuStreamWaitEvent, (void *, void *, unsigned)) \
    X(cuStreamSynchronize, (void *)) \
    X(cuEventCreate, (void **, unsigned)) \
    X(cuEventRecord, (void *, void *)) \
    X(cuMemcpyDtoHAsync_v2, (void *, uint64_t, size_t, void *)) \
    X(cuMemcpyHtoDAsync_v2, (uint64_t, const void *, size_t, void *)) \
    X(cuMemHostRegister_v2, (void *, size_t, unsigned)) \
    X(cuMemHostUnregister, (void *))

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define DECLARE(name, parameters) static int(*name) parameters;
FUNCTIONS(DECLARE)

static bool attach(void)
{
#define LIST(name, parameters) {#name, &(name)},
    static const library_function_t functions[] = {FUNCTIONS(LIST)};
    return private_library_find_loaded("libcuda.so.1", functions, COUNT_OF(functions));
}

/* Memory from a pool has no context of its own. */
static int find_primary_context(int ordinal, void **context)
{
    static void *retained[MOST_ORDINALS];
    void **known = &retained[(unsigned)ordinal % MOST_ORDINALS];
    int device = 0, error = *known ? 0 : cuDeviceGet(&device, ordinal);
    error = error || *known ? error : cuDevicePrimaryCtxRetain(known, device);
    *context = *known;
    return error;
}

static int find_context(const void *pointer, void **context)
{
    static const int asked[] = {ATTRIBUTE_CONTEXT, ATTRIBUTE_MEMORY_TYPE, ATTRIBUTE_IS_MANAGED,
                                ATTRIBUTE_ORDINAL};
    void *own = *context = NULL;
    int type = 0, is_managed = 0, ordinal = 0;
    int error = cuPointerGetAttributes(
        COUNT_OF(asked), asked, (void *[]){&own, &type, &is_managed, &ordinal}, (uintptr_t)pointer);
    if (error == ERROR_NOT_INITIALIZED || error == ERROR_STUB_LIBRARY || error == ERROR_NO_DEVICE)
        return 0;
    /* A pool's memory may claim to be the host's, but pinned memory has a context. */
    if (error || !type || (type == MEMORY_OF_HOST && own && !is_managed))
        return error;
    *context = own;
    return own ? 0 : find_primary_context(ordinal, context);
}

typedef struct visit {
    int error, capture_mode;
} visit_t;

/* In the relaxed mode, our calls do not spoil a graph that another thread is capturing. */
static visit_t enter(const device_t *device)
{
    visit_t visit = {cuCtxPushCurrent_v2(device->context), CAPTURE_RELAXED};
    if (!visit.error)
        cuThreadExchangeStreamCaptureMode(&visit.capture_mode);
    return visit;
}

static void leave(visit_t *visit)
{
    if (visit->error)
        return;
    cuThreadExchangeStreamCaptureMode(&visit->capture_mode);
    cuCtxPopCurrent_v2(&(void *){NULL});
}

#define ENTER(device) \
    AUTO(leave) visit_t visit = enter(device); \
    if (visit.error) \
    return visit.error

static int open_device(device_t *device)
{
    ENTER(device);
    int error = cuStreamCreate(&device->stream, STREAM_NON_BLOCKING);
    return error ? error : cuEventCreate(&device->event, EVENT_DISABLE_TIMING);
}

/* The program's stream may be another device's, and then refuses the event. */
static int follow(const device_t *device, bool has_stream, void *stream)
{
    ENTER(device);
    return has_stream && !cuEventRecord(device->event, stream)
               ? cuStreamWaitEvent(device->stream, device->event, 0)
               : cuCtxSynchronize();
}

static int begin_copy(const device_t *device, void *to, const void *from, size_t bytes,
                      bool to_host)
{
    ENTER(device);
    return to_host ? cuMemcpyDtoHAsync_v2(to, (uintptr_t)from, bytes, device->stream)
                   : cuMemcpyHtoDAsync_v2((uintptr_t)to, from, bytes, device->stream);
}

static int wait_for_copies(const device_t *device)
{
    ENTER(device);
    return cuStreamSynchronize(device->stream);
}

static int pin(const device_t *device, void *memory, size_t bytes)
{
    ENTER(device);
    return cuMemHostRegister_v2(memory, bytes, REGISTER_PORTABLE);
}

static int unpin(const device_t *device, void *memory)
{
    ENTER(device);
    return cuMemHostUnregister(memory);
}

const gpu_driver_t cuda_driver = {"CUDA",     attach,          find_context, open_device, follow,
                                  begin_copy, wait_for_copies, pin,          unpin};
