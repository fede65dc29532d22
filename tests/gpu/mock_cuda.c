/* Stands in for NVIDIA's driver, and is as strict as it may be. A device's memory faults when it is
 * touched, a call needs a current context, and no work is done until something waits for it.
 * It has the GPUs of CUDA_VISIBLE_DEVICES. With MOCK_CUDA_REFUSES_PINS it pins nothing. */
#include <cuda.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    MOST = 256
};

typedef struct range {
    char *start, *backing;
    size_t size;
    CUcontext context; /* NULL for a pool's */
    int ordinal;
} range_t;

typedef struct work {
    struct work *next;
    void *to;
    const void *from; /* or NULL, to fill it with `value` */
    size_t bytes;
    unsigned value;
    CUstream awaited;
    size_t awaited_count;
} work_t;

struct CUctx_st {
    int ordinal;
};
struct CUstream_st {
    CUcontext context;
    work_t *first, *last;
    size_t given, done;
};
struct CUevent_st {
    CUcontext context;
    CUstream stream;
    size_t count;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct CUctx_st contexts[MOST];
static struct CUstream_st streams[MOST];
static range_t allocations[MOST], pins[MOST];
static int stream_count, allocation_count, device_waits;
static size_t pinned_bytes, pageable_bytes;
static bool is_initialized;
static _Thread_local CUcontext current[8];
static _Thread_local int depth;

static void unlock(const int *unused)
{
    (void)unused;
    pthread_mutex_unlock(&mutex);
}

#define LOCK __attribute__((cleanup(unlock), unused)) int locked = pthread_mutex_lock(&mutex)
#define ENTER \
    LOCK; \
    if (!current[depth]) \
    return CUDA_ERROR_INVALID_CONTEXT

static range_t *range_with(range_t *ranges, uintptr_t address)
{
    for (int i = 0; i < MOST; i++)
        if (address - (uintptr_t)ranges[i].start < ranges[i].size)
            return &ranges[i];
    return NULL;
}

static char *backing_of(CUdeviceptr address, size_t bytes)
{
    range_t *range = range_with(allocations, address);
    return range && range == range_with(allocations, address + bytes - 1)
               ? range->backing + (address - (uintptr_t)range->start)
               : NULL;
}

static void drain(CUstream stream, size_t count) /* NOLINT(misc-no-recursion) */
{
    for (work_t *work; stream->done < count && (work = stream->first); stream->done++) {
        stream->first = work->next;
        if (work->awaited)
            drain(work->awaited, work->awaited_count);
        else if (work->from)
            memcpy(work->to, work->from, work->bytes);
        for (size_t i = 0; !work->from && i < work->bytes / sizeof work->value; i++)
            ((unsigned *)work->to)[i] = work->value;
        free(work);
    }
}

static CUresult enqueue(CUstream stream, work_t work)
{
    if (!stream || stream->context != current[depth])
        return CUDA_ERROR_INVALID_HANDLE;
    work_t *kept = malloc(sizeof *kept);
    *kept = work;
    *(stream->first ? &stream->last->next : &stream->first) = kept;
    stream->last = kept;
    stream->given++;
    return CUDA_SUCCESS;
}

/* The entry of the visible list, or NULL. */
static const char *name_of(int ordinal)
{
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    for (; list && ordinal > 0; ordinal--) {
        list = strchr(list, ',');
        list = list ? list + 1 : NULL;
    }
    return ordinal == 0 && list && *list ? list : NULL;
}

CUresult cuInit(unsigned flags)
{
    is_initialized = !flags && name_of(0);
    return is_initialized ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDeviceGetCount(int *count)
{
    for (*count = 0; name_of(*count);)
        ++*count;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    *device = ordinal;
    return name_of(ordinal) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device)
{
    const char *name = name_of(device);
    *uuid = (CUuuid){0};
    snprintf(uuid->bytes, sizeof uuid->bytes, "%.*s", (int)strcspn(name, ","), name);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    LOCK;
    contexts[device].ordinal = device;
    *context = &contexts[device];
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context)
{
    if (!context || depth == 7)
        return CUDA_ERROR_INVALID_CONTEXT;
    current[++depth] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context)
{
    if (!depth)
        return CUDA_ERROR_INVALID_CONTEXT;
    *context = current[depth--];
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void)
{
    ENTER;
    device_waits++;
    for (int i = 0; i < stream_count; i++)
        if (streams[i].context == current[depth])
            drain(&streams[i], streams[i].given);
    return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    static _Thread_local CUstreamCaptureMode own;
    CUstreamCaptureMode old = own;
    if (*mode != CU_STREAM_CAPTURE_MODE_RELAXED && *mode != CU_STREAM_CAPTURE_MODE_GLOBAL)
        abort();
    own = *mode;
    *mode = old;
    return CUDA_SUCCESS;
}

static CUresult allocate(CUdeviceptr *address, size_t size, bool has_context)
{
    ENTER;
    range_t *range = &allocations[allocation_count++];
    *range =
        (range_t){mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), calloc(size, 1),
                  size, has_context ? current[depth] : NULL, current[depth]->ordinal};
    *address = (uintptr_t)range->start;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size)
{
    return allocate(address, size, true);
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream stream)
{
    (void)stream;
    return allocate(address, size, false);
}

CUresult cuMemAllocHost(void **memory, size_t size)
{
    *memory = calloc(size, 1);
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *asked, void **answers,
                                CUdeviceptr address)
{
    LOCK;
    if (!is_initialized)
        return CUDA_ERROR_NOT_INITIALIZED;
    const range_t *range = range_with(allocations, address);
    for (unsigned i = 0; i < count; i++) {
        if (asked[i] == CU_POINTER_ATTRIBUTE_CONTEXT)
            *(CUcontext *)answers[i] = range ? range->context : NULL;
        else if (asked[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
            *(unsigned *)answers[i] = range ? CU_MEMORYTYPE_DEVICE : 0;
        else if (asked[i] == CU_POINTER_ATTRIBUTE_IS_MANAGED)
            *(unsigned *)answers[i] = 0;
        else if (asked[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
            *(int *)answers[i] = range ? range->ordinal : CU_DEVICE_INVALID;
        else
            return CUDA_ERROR_INVALID_VALUE;
    }
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
    ENTER;
    *stream = &streams[stream_count++];
    (*stream)->context = current[depth];
    return flags == CU_STREAM_NON_BLOCKING ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuStreamSynchronize(CUstream stream)
{
    ENTER;
    drain(stream, stream->given);
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    ENTER;
    *event = calloc(1, sizeof **event);
    (*event)->context = current[depth];
    return flags == CU_EVENT_DISABLE_TIMING ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    ENTER;
    if (!stream || stream->context != event->context)
        return CUDA_ERROR_INVALID_HANDLE;
    event->stream = stream;
    event->count = stream->given;
    return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    ENTER;
    return flags
               ? CUDA_ERROR_INVALID_VALUE
               : enqueue(stream, (work_t){.awaited = event->stream, .awaited_count = event->count});
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream)
{
    ENTER;
    size_t bytes = count * sizeof value;
    return enqueue(stream, (work_t){.to = backing_of(to, bytes), .bytes = bytes, .value = value});
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    ENTER;
    const range_t *pin = range_with(pins, (uintptr_t)to);
    if (!backing_of(from, bytes) || (pin && pin != range_with(pins, (uintptr_t)to + bytes - 1)))
        return CUDA_ERROR_INVALID_VALUE;
    *(pin ? &pinned_bytes : &pageable_bytes) += bytes;
    return enqueue(stream, (work_t){.to = to, .from = backing_of(from, bytes), .bytes = bytes});
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream)
{
    ENTER;
    return backing_of(to, bytes) ? enqueue(
               stream, (work_t){.to = backing_of(to, bytes), .from = from, .bytes = bytes})
                                 : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemHostRegister(void *memory, size_t size, unsigned flags)
{
    ENTER;
    if (!size || flags != CU_MEMHOSTREGISTER_PORTABLE || range_with(pins, (uintptr_t)memory))
        abort();
    for (int i = 0; i < MOST && !getenv("MOCK_CUDA_REFUSES_PINS"); i++)
        if (!pins[i].size) {
            pins[i] = (range_t){.start = memory, .size = size};
            return CUDA_SUCCESS;
        }
    return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemHostUnregister(void *memory)
{
    ENTER;
    range_t *pin = range_with(pins, (uintptr_t)memory);
    if (!pin || pin->start != memory)
        abort();
    *pin = (range_t){0};
    return CUDA_SUCCESS;
}

__attribute__((destructor)) static void report(void)
{
    LOCK;
    int left = 0;
    for (int i = 0; i < MOST; i++)
        left += pins[i].size > 0;
    if (is_initialized && stream_count)
        printf("{\"pinned_bytes\":%zu,\"pageable_bytes\":%zu,\"left_pinned\":%d,\"device_waits\":%"
               "d}\n",
               pinned_bytes, pageable_bytes, left, device_waits);
}
