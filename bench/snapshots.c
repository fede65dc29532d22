/* What snapshots cost, and what they save. Each rank has MIB of a sharded state.
 *   MIB killed STEPS LIFE_S   steps of 0.1 s on a slow storage; rank 1 dies LIFE_S after each start
 *   MIB blocked [fenced]      the time in the call, beside a memcpy
 *   MIB computing STEPS       the time for a fixed amount of work
 *   MIB restart [touch]       rank 1 is killed once; with touch, there is no state to restore */
#include "timing.h"

#include <signal.h>
#include <sys/syscall.h>
#include <train/state.h>
#include <unistd.h>

#define STEP_S 0.1
#define STORAGE_BYTES_PER_S 25e6

enum {
    LARGE_WRITE_BYTES = 128 << 10,
    FIRST_STEPS = 100, /* in which the slots get their pages */
    ROUNDS = 9,
    REST_US = 500000,
    TURNS_IN_STEP = 10000000
};

static train_context_t *ctx;
static char *state;
static size_t state_bytes;
static bool has_slow_storage;

/* In place of the C library's. Only the state's files are written in such large parts. */
ssize_t write(int descriptor, const void *data, size_t size)
{
    static double free_at;
    if (has_slow_storage && size >= LARGE_WRITE_BYTES) {
        free_at = (free_at > now() - STEP_S ? free_at : now()) + (double)size / STORAGE_BYTES_PER_S;
        if (free_at > now() + 0.01)
            rest((long)((free_at - now()) * 1e6));
    }
    return syscall(SYS_write, descriptor, data, size);
}

static int64_t restore(bool is_fenced)
{
    int64_t step, count = (int64_t)(state_bytes / sizeof(float));
    train_state_add(ctx, &(train_tensor_t){TRAIN_TENSOR_HEAD, .name = "w", .data = state,
                                           .dtype = TRAIN_F32, .layout = TRAIN_SHARDED, .ndim = 1,
                                           .shape = {count * train_get_world_size(ctx)},
                                           .offset = {count * train_get_world_rank(ctx)},
                                           .extent = {count}, .fenced = is_fenced});
    if (train_state_restore(ctx, &step) != TRAIN_OK)
        abort();
    if (!step)
        memset(state, 1, state_bytes);
    return step;
}

static double greatest(double value)
{
    train_allreduce_double(ctx, &value, 1, TRAIN_REDUCE_MAX);
    return value;
}

static void train_until_killed(int64_t steps, double life_s)
{
    timer_t timer;
    struct itimerspec life = {.it_value = {(time_t)life_s, (long)(life_s * 1e9) % 1000000000}};
    if (train_get_world_rank(ctx) == 1
        && timer_create(CLOCK_MONOTONIC,
                        &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL},
                        &timer)
               == 0)
        timer_settime(timer, 0, &life, NULL);
    has_slow_storage = true;
    for (int64_t step = restore(false); step < steps; step++) {
        double end = now() + STEP_S;
        log_step(ctx, step, train_get_world_rank(ctx));
        while (now() < end)
            continue;
        train_state_save_if_due(ctx, step + 1);
    }
}

static void time_calls(bool is_fenced)
{
    double blocked_s[ROUNDS], memcpy_s[ROUNDS];
    char *copy = memset(malloc(state_bytes), 1, state_bytes);
    restore(is_fenced);
    train_step(ctx, 0);
    /* The first rounds map the slots, and show that the program fences. */
    for (int step = 0; step < 3 + ROUNDS; step++) {
        train_barrier(ctx);
        double began = now();
        train_state_save_if_due(ctx, step + 1);
        double call_s = now() - began;
        train_step(ctx, step + 1);
        rest(REST_US);
        began = now();
        train_state_fence(ctx);
        blocked_s[step % ROUNDS] = greatest(call_s + now() - began);
        began = now();
        memcpy(copy, state, state_bytes);
        memcpy_s[step % ROUNDS] = greatest(now() - began + copy[step] - 1);
    }
    if (train_get_world_rank(ctx) == 0)
        printf("{\"blocked_ms\": %f, \"memcpy_ms\": %f}\n", 1e3 * median(blocked_s, ROUNDS),
               1e3 * median(memcpy_s, ROUNDS));
    free(copy);
}

static void time_work(int64_t steps)
{
    static volatile double result;
    restore(false);
    double began = now(), settled = 0;
    for (int64_t step = 0; step < FIRST_STEPS + steps; step++) {
        double value = result;
        settled = step == FIRST_STEPS ? now() : settled;
        log_step(ctx, step, train_get_world_rank(ctx));
        for (int turn = 0; turn < TURNS_IN_STEP; turn++)
            value = value * 0.5 + 1;
        result = value;
        train_state_save_if_due(ctx, step + 1);
    }
    if (train_get_world_rank(ctx) == 0)
        printf("{\"work_s\": %f, \"first_s\": %f}\n", now() - settled, settled - began);
}

static void die_once(bool only_touches)
{
    bool is_restart = access("killed", F_OK) == 0;
    int64_t step = only_touches ? 0 : restore(false);
    if (only_touches)
        memset(state, 1, state_bytes);
    train_step(ctx, step);
    train_barrier(ctx);
    if (is_restart) {
        if (train_get_world_rank(ctx) == 0)
            printf("{\"first_step_at\": %f, \"step\": %d}\n", now(), (int)step * state[step]);
        return;
    }
    for (step = 1; step <= 2; step++) {
        train_state_save_if_due(ctx, step);
        train_step(ctx, step);
    }
    rest(2 * REST_US);
    if (train_get_world_rank(ctx) == 1 && fclose(fopen("killed", "w")) == 0) {
        printf("{\"killed_at\": %f}\n", now());
        fflush(stdout);
        raise(SIGKILL);
    }
    train_barrier(ctx);
}

int main(int argc, char **argv)
{
    if (argc < 3 || !(ctx = train_get_context()))
        return 1;
    state_bytes = (size_t)strtol(argv[1], NULL, 10) << 20;
    if (!(state = malloc(state_bytes)))
        return 1;
    if (!strcmp(argv[2], "killed") && argc == 5)
        train_until_killed(strtol(argv[3], NULL, 10), strtod(argv[4], NULL));
    else if (!strcmp(argv[2], "blocked"))
        time_calls(argc > 3);
    else if (!strcmp(argv[2], "computing") && argc == 4)
        time_work(strtol(argv[3], NULL, 10));
    else
        die_once(argc > 3);
    return train_finalize() != TRAIN_OK;
}
