/* Usage: bench_many_saves
 * Rank 0's CPU time for a save, on all its threads: around the 100th, and up to the 5,000th. */
#include "timing.h"

#include <train/state.h>

/* The second stretch is long enough to have its share of the work that is only done now and then.
 */
enum {
    EARLY_FROM = 50,
    EARLY_TO = 150,
    LATE_FROM = 4300,
    SAVES = 5000
};

int main(void)
{
    static float weights[1024];
    static double cpu_s[SAVES + 1];
    train_context_t *ctx = train_get_context();
    int64_t step;
    if (train_state_add(ctx, &(train_tensor_t){TRAIN_TENSOR_HEAD, .name = "w", .data = weights,
                                               .dtype = TRAIN_F32, .ndim = 1, .shape = {1024}})
        || train_state_restore(ctx, &step))
        return 1;
    for (; step < SAVES; step++) {
        train_step(ctx, step);
        train_log(ctx, "loss", 1.0 / (double)(step + 1));
        if (train_state_save(ctx, step + 1) || train_state_wait(ctx))
            return 1;
        cpu_s[step + 1] = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
    }
    if (train_get_world_rank(ctx) == 0)
        printf("{\"early_ms\": %f, \"late_ms\": %f}\n",
               1e3 * (cpu_s[EARLY_TO] - cpu_s[EARLY_FROM]) / (EARLY_TO - EARLY_FROM),
               1e3 * (cpu_s[SAVES] - cpu_s[LATE_FROM]) / (SAVES - LATE_FROM));
    return 0;
}
