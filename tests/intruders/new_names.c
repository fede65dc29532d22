/* Logs a name of its own in each of argv[1] steps, beside one that stays. */
#include <stdio.h>
#include <stdlib.h>
#include <train/train.h>

int main(int argc, char **argv)
{
    train_context_t *ctx = train_get_context();
    for (long step = 0, steps = argc > 1 ? strtol(argv[1], NULL, 10) : 0; step < steps; step++) {
        char name[32];
        snprintf(name, sizeof name, "n%ld", step);
        train_step(ctx, step);
        train_log(ctx, "loss", (double)step);
        train_log(ctx, name, 1);
    }
    return train_finalize() != TRAIN_OK;
}
