#include "api/call.h"

#include "runtime/context.h"

static train_status_t check_begin(const train_context_t *ctx, int64_t next_step, const char **dir)
{
    if (!dir)
        return FAIL(TRAIN_ERR_ARGUMENT, "train_checkpoint_begin: dir is NULL");
    if (next_step < 0)
        return FAIL(TRAIN_ERR_ARGUMENT, "train_checkpoint_begin: next_step is negative");
    if (ctx->saves.is_open)
        return FAIL(TRAIN_ERR_STATE, "the last checkpoint was begun but not committed");
    return TRAIN_OK;
}

train_status_t train_checkpoint_begin(train_context_t *ctx, int64_t next_step, const char **dir)
{
    if (dir)
        *dir = NULL;
    TRY(collective_begin(ctx, CALL_CHECKPOINT));
    stopwatch_begin_saving(&ctx->stopwatch);
    train_status_t status = saves_open(ctx, next_step, check_begin(ctx, next_step, dir));
    /* The program's own writing counts too, up to the commit. */
    if (status != TRAIN_OK)
        stopwatch_end_saving(&ctx->stopwatch);
    if (status == TRAIN_OK && dir)
        *dir = ctx->saves.open_dir.text;
    return collective_end_save(ctx, status);
}

train_status_t train_checkpoint_commit(train_context_t *ctx, bool ok)
{
    TRY(collective_begin(ctx, CALL_CHECKPOINT));
    bool was_open = ctx->saves.is_open;
    train_status_t status = saves_commit(ctx, ok);
    if (was_open)
        stopwatch_end_saving(&ctx->stopwatch);
    return collective_end_save(ctx, status);
}

const char *train_get_checkpoint(const train_context_t *ctx, int64_t *next_step)
{
    const char *directory = train_get_storage(ctx)->checkpoint_dir;
    if (next_step)
        *next_step = ctx ? ctx->origin.first_step : 0;
    return directory;
}

int train_get_checkpoint_world_size(const train_context_t *ctx)
{
    if (!ctx)
        return 0;
    resume_settle((train_context_t *)ctx);
    return ctx->origin.preview.manifest.world_size;
}
