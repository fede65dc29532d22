/* Saving and restoring 1 GiB of floats, beside copying, writing and reading them by hand.
 * Usage: first | cold | save | fenced | commit | restore | columns,
 * and after save or fenced, replicated or computing or both */
#include "timing.h"

#include <fcntl.h>
#include <glob.h>

#include <train/state.h>
#include <unistd.h>

enum {
    TENSORS = 16,
    ROWS = 16384,
    COLUMNS = 1024,
    ROUNDS = 7,
    GPU_STEP_US = 300000,
    COMPUTED_STEPS = 8, /* after a save: more than its writing takes */
    TURNS_IN_STEP = 150000000
};

static train_context_t *ctx;
static char *tensors[TENSORS];
static size_t tensor_bytes;
static int64_t step;
static bool is_replicated, computes;

static void require(bool holds)
{
    if (!holds)
        abort();
}

static char *touched(size_t bytes, int filling)
{
    char *memory = malloc(bytes);
    require(memory);
    return memset(memory, filling, bytes);
}

static void add_tensors(int split_axis, bool fenced)
{
    for (int i = 0; i < TENSORS; i++) {
        char name[16];
        snprintf(name, sizeof name, "w%d", i);
        train_tensor_t tensor = {
            TRAIN_TENSOR_HEAD,         .name = name,    .dtype = TRAIN_F32,
            .layout = TRAIN_SHARDED,   .ndim = 2,       .shape = {ROWS, COLUMNS},
            .extent = {ROWS, COLUMNS}, .fenced = fenced};
        train_shard(tensor.shape[split_axis], train_get_world_rank(ctx), train_get_world_size(ctx),
                    &tensor.offset[split_axis], &tensor.extent[split_axis]);
        tensor_bytes = (size_t)(tensor.extent[0] * tensor.extent[1]) * sizeof(float);
        if (is_replicated) {
            tensor = (train_tensor_t){TRAIN_TENSOR_HEAD,        .name = name,
                                      .dtype = TRAIN_F32,       .ndim = 2,
                                      .shape = {ROWS, COLUMNS}, .fenced = fenced};
            tensor_bytes = (size_t)ROWS * COLUMNS * sizeof(float);
        }
        tensor.data = tensors[i] = touched(tensor_bytes, i + 1);
        train_state_add(ctx, &tensor);
    }
}

static double start_together(void)
{
    train_barrier(ctx);
    return now();
}

static double greatest(double value)
{
    train_allreduce_double(ctx, &value, 1, TRAIN_REDUCE_MAX);
    return value;
}

static double time_memcpy_of(size_t count)
{
    static char *copy;
    copy = copy ? copy : touched(TENSORS * tensor_bytes, 1);
    double began = start_together();
    for (size_t i = 0; i < count; i++)
        memcpy(copy + i * tensor_bytes, tensors[i], tensor_bytes);
    return greatest(now() - began);
}

static double time_memcpy(void)
{
    return time_memcpy_of(TENSORS);
}

/* It keeps a core busy, and touches no memory. */
static void compute_step(void)
{
    static volatile double result;
    double value = result;
    for (int turn = 0; turn < TURNS_IN_STEP; turn++)
        value = value * 0.5 + 1;
    result = value;
}

static double time_steps(void)
{
    double began = start_together();
    for (int i = 0; i < COMPUTED_STEPS; i++)
        compute_step();
    return greatest(now() - began);
}

static void write_plainly(const char *directory, bool syncs)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/plain_%d", directory, train_get_world_rank(ctx));
    int file = creat(path, 0666);
    for (int i = 0; i < TENSORS; i++)
        require(write(file, tensors[i], tensor_bytes) == (ssize_t)tensor_bytes);
    require((!syncs || fsync(file) == 0) && close(file) == 0);
}

static glob_t large_files(void)
{
    char pattern[4096];
    glob_t found = {0};
    snprintf(pattern, sizeof pattern, "%s/checkpoint_*/*", train_get_trial_dir(ctx));
    glob(pattern, 0, NULL, &found);
    return found;
}

/* So that every write finds the disk and the page cache alike. */
static void clear_disk(void)
{
    glob_t found = large_files();
    glob("plain_*", found.gl_pathc ? GLOB_APPEND : 0, NULL, &found);
    train_barrier(ctx);
    for (size_t i = 0; i < found.gl_pathc && train_get_world_rank(ctx) == 0; i++)
        unlink(found.gl_pathv[i]);
    globfree(&found);
    sync();
}

static double time_write(void)
{
    clear_disk();
    double began = start_together();
    write_plainly(".", true);
    return greatest(now() - began);
}

static double time_commit(void)
{
    const char *directory;
    clear_disk();
    double began = start_together();
    require(train_checkpoint_begin(ctx, ++step, &directory) == TRAIN_OK);
    write_plainly(directory, false);
    require(train_checkpoint_commit(ctx, true) == TRAIN_OK);
    return greatest(now() - began);
}

typedef struct save_times {
    double blocked, durable;
} save_times_t;

static save_times_t time_save(bool fenced)
{
    clear_disk();
    train_state_fence(ctx);
    double began = start_together();
    require(train_state_save(ctx, ++step) == TRAIN_OK);
    double blocked = now() - began;
    for (int i = 0; i < (computes ? COMPUTED_STEPS : fenced); i++) {
        if (computes)
            compute_step();
        else
            rest(GPU_STEP_US);
        double stepped = now();
        train_state_fence(ctx);
        blocked += now() - stepped;
    }
    require(train_state_wait(ctx) == TRAIN_OK);
    double durable = now() - began;
    return (save_times_t){greatest(blocked), greatest(durable)};
}

static double peak_mib(void)
{
    char text[4096];
    const char *line = strstr(read_text("/proc/self/status", text, sizeof text), "VmHWM:");
    return line ? strtod(line + 6, NULL) / 1024 : 0;
}

static void report(const char *name, double value)
{
    if (train_get_world_rank(ctx) == 0)
        printf("{\"%s\": %f}\n", name, value);
}

/* It leaves a checkpoint to restore. */
static void measure_first_save(bool restores)
{
    double before = peak_mib();
    require(!restores || train_state_restore(ctx, NULL) == TRAIN_OK);
    rest(10L * GPU_STEP_US);
    report("blocked_s", time_save(false).blocked);
    time_save(false);
    report("added_mib", greatest(peak_mib() - before));
    report("share_mib", greatest((double)(TENSORS * tensor_bytes) / (1 << 20)));
    time_memcpy();
    report("memcpy_s", time_memcpy());
}

static void measure_saves(bool fenced)
{
    double copies[ROUNDS], shares[ROUNDS], writes[ROUNDS], blocked[ROUNDS], durable[ROUNDS],
        lost[ROUNDS];
    time_save(fenced);
    for (int round = 0; round < ROUNDS; round++) {
        copies[round] = time_memcpy();
        shares[round] = time_memcpy_of(TENSORS / (size_t)train_get_world_size(ctx));
        writes[round] = fenced || is_replicated || computes ? 0 : time_write();
        save_times_t times = time_save(fenced);
        blocked[round] = times.blocked;
        durable[round] = times.durable;
        lost[round] = computes ? times.durable - time_steps() : 0;
    }
    report("memcpy_s", median(copies, ROUNDS));
    report("share_memcpy_s", median(shares, ROUNDS));
    report("lost_s", median(lost, ROUNDS));
    report("write_s", median(writes, ROUNDS));
    report("blocked_s", median(blocked, ROUNDS));
    report("durable_s", median(durable, ROUNDS));
}

static void measure_commits(void)
{
    double writes[ROUNDS], commits[ROUNDS];
    tensor_bytes = (size_t)ROWS * COLUMNS * sizeof(float) / (size_t)train_get_world_size(ctx);
    for (int i = 0; i < TENSORS; i++)
        tensors[i] = touched(tensor_bytes, i + 1);
    for (int round = 0; round < ROUNDS; round++) {
        writes[round] = time_write();
        commits[round] = time_commit();
    }
    report("write_s", median(writes, ROUNDS));
    report("commit_s", median(commits, ROUNDS));
}

static double time_read(void)
{
    char path[32];
    snprintf(path, sizeof path, "plain_%d", train_get_world_rank(ctx));
    double began = start_together();
    int file = open(path, O_RDONLY);
    for (int i = 0; i < TENSORS; i++)
        require(read(file, tensors[i], tensor_bytes) == (ssize_t)tensor_bytes);
    close(file);
    return greatest(now() - began);
}

static double time_restore(void)
{
    for (int i = 0; i < TENSORS; i++)
        memset(tensors[i], 0, tensor_bytes);
    double began = start_together();
    require(train_state_restore(ctx, NULL) == TRAIN_OK);
    double seconds = greatest(now() - began);
    for (int i = 0; i < TENSORS; i++)
        require(tensors[i][0] == i + 1 && !memcmp(tensors[i], tensors[i] + 1, tensor_bytes - 1));
    return seconds;
}

static void measure_restores(void)
{
    double reads[ROUNDS], restores[ROUNDS];
    write_plainly(".", true);
    for (int round = 0; round < ROUNDS; round++) {
        reads[round] = time_read();
        restores[round] = time_restore();
    }
    report("read_s", median(reads, ROUNDS));
    report("restore_s", median(restores, ROUNDS));
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    if (!(ctx = train_get_context()))
        return 1;
    for (int i = 2; i < argc; i++) {
        is_replicated |= !strcmp(argv[i], "replicated");
        computes |= !strcmp(argv[i], "computing");
    }
    bool fenced = !strcmp(mode, "fenced"), by_columns = !strcmp(mode, "columns");
    if (strcmp(mode, "commit") != 0)
        add_tensors(by_columns, fenced);
    if (!strcmp(mode, "commit"))
        measure_commits();
    else if (!strcmp(mode, "first") || !strcmp(mode, "cold"))
        measure_first_save(!strcmp(mode, "first"));
    else if (fenced || !strcmp(mode, "save"))
        measure_saves(fenced);
    else
        measure_restores();
    return train_finalize() != TRAIN_OK;
}
