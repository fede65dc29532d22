/* Which samples a rank takes, and in what order. */
#include "data_order/shard.h"
#include "data_order/shuffle.h"
#include "runtime/context.h"

#include <train/state.h>

void train_shard(int64_t count, int part, int parts, int64_t *offset, int64_t *extent)
{
    shard_t share = {0, 0};
    if (count >= 0 && part >= 0 && part < parts)
        share = shard_of(count, part, parts);
    else
        error_report(FAIL(TRAIN_ERR_ARGUMENT,
                          "train_shard: there is no part %d of %d, of %" PRId64 " things", part,
                          parts, count));
    if (offset)
        *offset = share.offset;
    if (extent)
        *extent = share.extent;
}

int64_t train_sample_at(uint64_t seed, int64_t count, int64_t position)
{
    if (count > 0 && position >= 0)
        return shuffle_at(seed, position / count, count, position % count);
    error_report(FAIL(TRAIN_ERR_ARGUMENT,
                      "train_sample_at: there is no position %" PRId64 " in a shuffle of %" PRId64
                      " samples",
                      position, count));
    return -1;
}

int64_t train_data_step(train_context_t *ctx, int64_t step)
{
    if (!ctx)
        return step;
    atomic_store_explicit(&ctx->guard.has_data_steps, true, memory_order_relaxed);
    return skips_data_step(&ctx->facts.skips, step);
}
