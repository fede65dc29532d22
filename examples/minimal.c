/* The shortest useful program: trainrun -n 4 ./minimal */
#include <train/train.h>

/* Stands in for a real training step. */
static double my_step(int64_t step, int rank)
{
    return (100.0 + rank) / (double)(step + 10);
}

int main(void)
{
    train_context_t *ctx = train_get_context();
    if (!ctx)
        return 1;
    for (int64_t step = 0; step < 1000; step++) {
        train_step(ctx, step);
        train_log(ctx, "loss", my_step(step, train_get_world_rank(ctx)));
    }
    return train_finalize() != TRAIN_OK;
}
