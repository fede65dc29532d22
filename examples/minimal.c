/* The shortest useful program: trainrun -n 4 --resume-same --checkpoint-every 10m ./minimal */
#include <train/state.h>

static float weights[784][10];

/* Stands in for a real training step, which changes the weights and returns this rank's loss. */
static double learn(const train_context_t *ctx)
{
    weights[0][0]++;
    return (100.0 + train_get_world_rank(ctx)) / (weights[0][0] + 9);
}

int main(void)
{
    train_context_t *ctx = train_get_context();
    train_state_add(ctx, &(train_tensor_t){TRAIN_TENSOR_HEAD, .name = "weights", .data = weights,
                                           .dtype = TRAIN_F32, .ndim = 2, .shape = {784, 10}});
    int64_t step;
    if (train_state_restore(ctx, &step) != TRAIN_OK) /* step is 0 in a new trial */
        return 1;
    for (; step < 1000 && !train_get_stop_reason(ctx); step++) {
        train_step(ctx, step);
        train_log(ctx, "loss", learn(ctx));
        train_state_save_if_due(ctx, step + 1);
    }
    if (!train_get_stop_reason(ctx))
        train_state_save(ctx, step);
    return train_finalize() != TRAIN_OK; /* waits for the save */
}
