/* For timing starts, restarts and resumes from outside.
 *   (nothing)    an empty trial, which only reads the parameter that a sweep varies
 *   STEPS        log up to that step, and save
 *   STEPS kill   the same; then, in the first attempt, rank 1 is killed */
#include "timing.h"

#include <signal.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    train_context_t *ctx = train_get_context();
    int64_t x = 0;
    if (!ctx || argc < 2)
        return !ctx || train_param_int(ctx, "x", &x) != TRAIN_OK;
    int rank = train_get_world_rank(ctx);
    int64_t step, steps = strtol(argv[1], NULL, 10);
    const char *directory;
    if (train_get_checkpoint(ctx, &step)) {
        log_step(ctx, step, rank);
        train_barrier(ctx);
        if (rank == 0)
            printf("{\"first_step_at\": %f}\n", now());
        return 0;
    }
    for (; step < steps; step++)
        log_step(ctx, step, rank);
    if (train_checkpoint_begin(ctx, steps, &directory) || train_checkpoint_commit(ctx, true))
        return 1;
    /* Rows that a resume has to move aside. */
    for (; step < steps + 100; step++)
        log_step(ctx, step, rank);
    if (argc > 2 && rank == 1) {
        rest(300000);
        printf("{\"killed_at\": %f}\n", now());
        raise(SIGKILL);
    }
    return train_barrier(ctx) != TRAIN_OK;
}
