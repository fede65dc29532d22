#include "api/call.h"
#include "comm/comm.h"
#include "runtime/context.h"

static train_status_t check_begin(const train_context_t *ctx, int64_t next_step, const char **dir)
{
    if (!dir)
        return FAIL(TRAIN_ERR_ARGUMENT, "train_checkpoint_begin: dir is NULL");
    if (next_step < 0)
        return FAIL(TRAIN_ERR_ARGUMENT, "train_checkpoint_begin: next_step is negative");
    if (ctx->save && ctx->save->is_open)
        return FAIL(TRAIN_ERR_STATE, "the last checkpoint was begun but not committed");
    return TRAIN_OK;
}

/* Other failures are printed once for each kind, but each lost checkpoint is news. */
static train_status_t end_call(train_context_t *ctx, train_status_t status)
{
    saved_error_t outcome = error_save(status);
    if (status != TRAIN_OK)
        stopping_note_failed_save(ctx);
    if (status != TRAIN_OK && ctx->layout.rank == 0) {
        say("%s", outcome.text);
        error_report(loop_tell_writer(&ctx->loop, json_pack("{sb}", NOTE_FAILED_CHECKPOINT, true)));
    }
    collective_end(ctx, TRAIN_OK);
    return error_restore(&outcome);
}

train_status_t train_checkpoint_begin(train_context_t *ctx, int64_t next_step, const char **dir)
{
    if (dir)
        *dir = NULL;
    TRY(collective_begin(ctx, CALL_CHECKPOINT));
    checkpoint_save_t *earlier = ctx->save;
    train_status_t status = comm_agree(check_begin(ctx, next_step, dir));
    if (status == TRAIN_OK
        && (status = checkpoint_save_begin(ctx, next_step, &ctx->save)) == TRAIN_OK && dir) {
        checkpoint_save_destroy(earlier);
        *dir = ctx->save->staging_dir.text;
    }
    return end_call(ctx, status);
}

train_status_t train_checkpoint_commit(train_context_t *ctx, bool ok)
{
    TRY(collective_begin(ctx, CALL_CHECKPOINT));
    bool is_open = ctx->save && ctx->save->is_open;
    return end_call(ctx, is_open ? checkpoint_save_commit(ctx->save, ok)
                                 : FAIL(TRAIN_ERR_STATE, "no checkpoint has been begun"));
}

const char *train_get_checkpoint(const train_context_t *ctx, int64_t *next_step)
{
    if (next_step)
        *next_step = ctx ? ctx->first_step : 0;
    return train_get_storage(ctx)->checkpoint_dir;
}

int train_get_checkpoint_world_size(const train_context_t *ctx)
{
    return ctx ? ctx->checkpoint_world_size : 0;
}
