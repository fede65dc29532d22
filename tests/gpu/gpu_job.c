/* A job whose state is on a GPU, for the real driver or the mock. In each step it writes one row of
 * each tensor, and never waits for that. With an argument, it prints how many GPUs there are. */
#include <cuda.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <train/state.h>

enum {
    TENSORS = 4,
    ROWS = 12,
    TIMED_SAVES = 5
};

#define MUST(call) must((int)(call), #call)

static train_context_t *ctx;
static CUstream stream;
static CUdeviceptr tensors[TENSORS];
static int64_t columns = 100000, first_row, own_rows = ROWS;
static unsigned *on_host;

static void must(int result, const char *call)
{
    if (!result)
        return;
    fprintf(stderr, "%s gave %d\n", call, result);
    exit(1);
}

static bool flag(const char *name)
{
    bool value = false;
    MUST(train_param_bool(ctx, name, &value));
    return value;
}

static int64_t number(const char *name, int64_t value)
{
    MUST(train_param_int(ctx, name, &value));
    return value;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static size_t own_bytes(void)
{
    return (size_t)(own_rows * columns) * sizeof(unsigned);
}

static void take_gpu(void)
{
    CUdevice device;
    CUcontext context;
    CUuuid uuid;
    MUST(cuInit(0));
    MUST(cuDeviceGet(&device, train_get_gpu(ctx)));
    MUST(cuDevicePrimaryCtxRetain(&context, device));
    MUST(cuCtxPushCurrent(context));
    MUST(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    MUST(cuDeviceGetUuid(&uuid, device));
    printf("{\"rank\":%d,\"index\":%d,\"device\":\"", train_get_world_rank(ctx),
           train_get_gpu(ctx));
    for (size_t i = 0; i < sizeof uuid.bytes; i++)
        printf("%02x", (unsigned char)uuid.bytes[i]);
    puts("\"}");
}

static void add_tensors(void)
{
    bool is_sharded = !flag("replicated");
    if (is_sharded)
        train_shard(ROWS, train_get_world_rank(ctx), train_get_world_size(ctx), &first_row,
                    &own_rows);
    MUST(cuMemAllocHost((void **)&on_host, own_bytes()));
    for (int i = 0; i < TENSORS; i++) {
        MUST(i % 2 ? cuMemAllocAsync(&tensors[i], own_bytes(), stream)
                   : cuMemAlloc(&tensors[i], own_bytes()));
        MUST(cuMemsetD32Async(tensors[i], 7, own_bytes() / sizeof(unsigned), stream));
        train_tensor_t tensor = {TRAIN_TENSOR_HEAD,
                                 .name = (char[]){(char)('a' + i), '\0'},
                                 .data = (void *)tensors[i], /* NOLINT(performance-no-int-to-ptr) */
                                 .dtype = TRAIN_U32,
                                 .layout = TRAIN_SHARDED,
                                 .ndim = 2,
                                 .shape = {ROWS, columns},
                                 .offset = {first_row},
                                 .extent = {own_rows, columns},
                                 .fenced = flag("fenced")};
        MUST(train_state_add(ctx, &tensor));
    }
    if (flag("stream"))
        MUST(train_state_set_stream(ctx, stream));
}

static unsigned value_of(int64_t step, int tensor)
{
    return step < 0 ? 7 : 1000 * (unsigned)(step + 1) + (unsigned)tensor;
}

static void learn(int64_t step)
{
    int64_t row = step % ROWS - first_row;
    for (int i = 0; i < TENSORS && row >= 0 && row < own_rows; i++)
        MUST(cuMemsetD32Async(tensors[i] + (size_t)(row * columns) * sizeof(unsigned),
                              value_of(step, i), (size_t)columns, stream));
}

static void download(int tensor)
{
    MUST(cuMemcpyDtoHAsync(on_host, tensors[tensor], own_bytes(), stream));
    MUST(cuStreamSynchronize(stream));
}

static void check(int64_t next_step)
{
    for (int i = 0; i < TENSORS; i++) {
        download(i);
        for (int64_t row = 0; row < own_rows; row++) {
            int64_t step = next_step - 1 - (next_step - 1 - first_row - row + ROWS) % ROWS;
            for (int64_t column = 0; column < columns; column++)
                MUST(on_host[row * columns + column] != value_of(step, i));
        }
    }
}

static void time_saves(void)
{
    double blocked_s = 1e9, copy_s = 1e9;
    for (int64_t step = 0; step <= TIMED_SAVES; step++) {
        MUST(train_state_fence(ctx));
        MUST(cuStreamSynchronize(stream));
        double began = now();
        for (int i = 0; i < TENSORS; i++)
            download(i);
        double copied = now();
        MUST(train_state_save(ctx, step));
        blocked_s = now() - copied < blocked_s ? now() - copied : blocked_s;
        copy_s = copied - began < copy_s ? copied - began : copy_s;
        MUST(train_state_wait(ctx));
    }
    printf("{\"blocked_s\":%g,\"copy_s\":%g}\n", blocked_s, copy_s);
}

static void train(int64_t first)
{
    int64_t steps = number("steps", 20), kill_at = number("kill_at", -1);
    struct timespec pause = {0, (long)number("pause_ms", 0) * 1000000};
    check(first);
    for (int64_t step = first; step < steps; step++) {
        train_step(ctx, step);
        train_log(ctx, "step_begun", 1);
        MUST(train_state_fence(ctx));
        learn(step);
        if (step == kill_at && !first && train_get_world_rank(ctx) == train_get_world_size(ctx) - 1)
            raise(SIGKILL);
        nanosleep(&pause, NULL);
        MUST(train_state_save_if_due(ctx, step + 1));
    }
    MUST(train_state_save(ctx, steps));
    MUST(train_state_wait(ctx));
    check(steps);
    printf("{\"first\":%lld}\n", (long long)first);
}

int main(int argc, char **argv)
{
    (void)argv;
    int count = 0;
    if (argc > 1)
        return printf("%d\n", cuInit(0) || cuDeviceGetCount(&count) ? 0 : count) < 0;
    ctx = train_get_context();
    columns = number("columns", columns);
    take_gpu();
    add_tensors();
    int64_t first;
    MUST(train_state_restore(ctx, &first));
    if (flag("timed"))
        time_saves();
    else
        train(first);
    return train_finalize() != TRAIN_OK;
}
