/* Rank 1 throws its argument in step 3, and nothing catches it. */
#include <train/train.h>

#include <stdexcept>

int main(int argc, char **argv) /* NOLINT(bugprone-exception-escape) */
{
    train_context_t *ctx = train_get_context();
    train_step(ctx, 3);
    if (train_get_world_rank(ctx) == 1)
        throw std::runtime_error(argv[argc - 1]);
    return train_barrier(ctx);
}
