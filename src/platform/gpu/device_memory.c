#include "platform/gpu/device_memory.h"

#include <link.h>

enum {
    MOST_DEVICES = 64,
    MOST_PINNED = 16
};

/* Some drivers refuse a very large range. A copy must lie within one that is pinned. */
#define PIECE_BYTES ((size_t)1 << 30)

static const gpu_driver_t *const drivers[] = {&cuda_driver};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static const gpu_driver_t *driver;
static unsigned long long libraries_seen;
static device_t devices[MOST_DEVICES];
static atomic_int device_count;
static _Atomic(void *) program_stream;
static atomic_bool has_program_stream;
static struct pinned {
    char *memory;
    size_t bytes; /* that the driver has taken */
} pinned[MOST_PINNED];

static int count_loads(struct dl_phdr_info *library, size_t size, void *count)
{
    (void)size;
    *(unsigned long long *)count = library->dlpi_adds;
    return 1;
}

/* A runtime loads its driver late. Looking for one that is not loaded searches the disk. */
static void look_for_driver(void)
{
    unsigned long long seen = libraries_seen;
    dl_iterate_phdr(count_loads, &libraries_seen);
    for (size_t i = 0; i < COUNT_OF(drivers) && !driver && seen != libraries_seen; i++)
        driver = drivers[i]->attach() ? drivers[i] : NULL;
}

static train_status_t check(int error, const char *what)
{
    return error
               ? FAIL(TRAIN_ERR_IO, "%s has failed to %s, with error %d", driver->name, what, error)
               : TRAIN_OK;
}

static train_status_t find(const void *pointer, device_t **device)
{
    void *context = NULL;
    look_for_driver();
    TRY(driver ? check(driver->find_context(pointer, &context), "describe a tensor's memory")
               : TRAIN_OK);
    for (int i = 0; context && i < device_count; i++)
        *device = devices[i].context == context ? &devices[i] : *device;
    if (!context || *device)
        return TRAIN_OK;
    if (device_count == MOST_DEVICES)
        return FAIL(TRAIN_ERR_LIMIT, "tensors may lie in at most %d contexts of GPUs",
                    MOST_DEVICES);
    devices[device_count] = (device_t){driver, .context = context};
    TRY(check(driver->open(&devices[device_count]), "make a stream"));
    *device = &devices[atomic_fetch_add(&device_count, 1)];
    return TRAIN_OK;
}

train_status_t device_find(const void *pointer, device_t **device)
{
    *device = NULL;
    pthread_mutex_lock(&mutex);
    train_status_t status = find(pointer, device);
    pthread_mutex_unlock(&mutex);
    return status;
}

bool devices_are_in_use(void)
{
    return atomic_load(&device_count);
}

/* Pieces of pinned memory end at multiples of their size. */
static size_t left_in_piece(const void *memory, size_t bytes)
{
    return MIN(bytes, PIECE_BYTES - (uintptr_t)memory % PIECE_BYTES);
}

int device_begin_copy(void *to, const void *from, size_t bytes, const device_t *device)
{
    int error = 0;
    for (size_t done = 0, part; done < bytes && !error; done += part) {
        part = left_in_piece((char *)to + done, bytes - done);
        error = device->driver->begin_copy(device, (char *)to + done, (const char *)from + done,
                                           part, true);
    }
    return error;
}

int device_copy(void *to, const void *from, size_t bytes, bool to_host, void *device)
{
    const gpu_driver_t *own = ((const device_t *)device)->driver;
    int error = to_host ? device_begin_copy(to, from, bytes, device)
                        : own->begin_copy(device, to, from, bytes, false);
    int later_error = own->wait(device);
    return error ? error : later_error;
}

train_status_t devices_wait(void)
{
    int first_error = 0;
    for (int i = 0; i < device_count; i++) {
        int error = devices[i].driver->wait(&devices[i]);
        first_error = first_error ? first_error : error;
    }
    return check(first_error, "copy the state");
}

void devices_set_stream(void *stream)
{
    atomic_store(&program_stream, stream);
    atomic_store(&has_program_stream, true);
}

train_status_t devices_follow_program(void)
{
    /* A stream's number may mean the default one of whichever device is current. */
    bool has_stream = atomic_load(&has_program_stream) && device_count == 1;
    for (int i = 0; i < device_count; i++)
        TRY(check(devices[i].driver->follow(&devices[i], has_stream, atomic_load(&program_stream)),
                  "wait for the program's work"));
    return TRAIN_OK;
}

static struct pinned *find_pinned(const char *memory)
{
    for (size_t i = 0; i < MOST_PINNED; i++)
        if (pinned[i].memory == memory)
            return &pinned[i];
    return NULL;
}

void devices_pin(char *memory, size_t bytes)
{
    if (!devices_are_in_use() || !memory)
        return;
    pthread_mutex_lock(&mutex);
    struct pinned *range = find_pinned(memory) ? NULL : find_pinned(NULL);
    if (range)
        *range = (struct pinned){memory, 0};
    for (size_t part; range && range->bytes < bytes; range->bytes += part) {
        part = left_in_piece(memory + range->bytes, bytes - range->bytes);
        if (driver->pin(devices, memory + range->bytes, part))
            break;
    }
    pthread_mutex_unlock(&mutex);
}

void devices_unpin(const char *memory)
{
    if (!devices_are_in_use() || !memory)
        return;
    pthread_mutex_lock(&mutex);
    struct pinned *range = find_pinned(memory);
    for (size_t at = 0; range && at < range->bytes; at += left_in_piece(memory + at, PIECE_BYTES))
        driver->unpin(devices, range->memory + at);
    if (range)
        *range = (struct pinned){0};
    pthread_mutex_unlock(&mutex);
}
