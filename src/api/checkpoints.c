/* Saving a checkpoint. Until the one rename at the end, nothing that a resume reads has changed. */
#include "comm/comm.h"
#include "runtime/context.h"
#include "runtime/waits.h"
#include "store/checkpoint/checkpoint.h"
#include "store/file_names.h"

#include <inttypes.h>

/* A network file system may take a moment to show a new directory to another host. */
#define VISIBLE_WITHIN_S 2.0

static train_status_t check_visible(const train_context_t *ctx)
{
    double deadline = clock_now() + VISIBLE_WITHIN_S;
    while (!path_is_directory(ctx->saving.staging_dir.text)) {
        /* Listing the parent also refreshes NFS's idea of it. */
        strings_t unused;
        bool sees_trial =
            directory_list(ctx->storage.trial_dir, SCRATCH_PREFIX, &unused) == TRAIN_OK;
        strings_free(&unused);
        if (!sees_trial || clock_now() > deadline)
            return FAIL(TRAIN_ERR_IO,
                        "%s cannot see the storage (%s). For checkpoints, set --storage to a "
                        "directory that every host shares",
                        ctx->resources.host, ctx->storage.root);
        clock_sleep(0.05);
    }
    return TRAIN_OK;
}

static train_status_t check_begin(const train_context_t *ctx, int64_t next_step, const char **dir)
{
    if (!dir)
        return FAIL(TRAIN_ERR_ARGUMENT, "train_checkpoint_begin: dir is NULL");
    if (next_step < 0)
        return FAIL(TRAIN_ERR_ARGUMENT, "train_checkpoint_begin: next_step is negative");
    if (ctx->saving.open)
        return FAIL(TRAIN_ERR_STATE, "the last checkpoint was begun but not committed");
    return TRAIN_OK;
}

static void discard_staging(const train_context_t *ctx)
{
    if (ctx->layout.rank == 0)
        path_discard(ctx->saving.staging_dir.text);
}

static train_status_t begin(train_context_t *ctx, int64_t next_step, const char **dir)
{
    saving_t *saving = &ctx->saving;
    bool same;
    TRY(comm_agree(check_begin(ctx, next_step, dir)));
    TRY(comm_all_equal(next_step, &same));
    if (!same)
        return FAIL(TRAIN_ERR_ARGUMENT, "train_checkpoint_begin: next_step differs between ranks");

    hex_id_t id = hex_id_random();
    TRY(comm_broadcast(&id, sizeof id, 0));
    saving->staging_dir = path_format("%s/" SCRATCH_PREFIX "%s", ctx->storage.trial_dir, id.text);
    TRY(comm_agree(ctx->layout.rank ? TRAIN_OK : directory_create(saving->staging_dir.text, true)));
    train_status_t status = comm_agree(check_visible(ctx));
    if (status != TRAIN_OK) {
        discard_staging(ctx);
        return status;
    }
    saving->open = true;
    saving->next_step = next_step;
    return TRAIN_OK;
}

train_status_t train_checkpoint_begin(train_context_t *ctx, int64_t next_step, const char **dir)
{
    if (dir)
        *dir = NULL;
    TRY(collective_begin(ctx, CALL_CHECKPOINT));
    train_status_t status = begin(ctx, next_step, dir);
    if (status == TRAIN_OK && dir)
        *dir = ctx->saving.staging_dir.text;
    return collective_end_agreed(ctx, status);
}

typedef struct commit {
    train_context_t *ctx;
    json_t *files, *rows;
    int64_t *checksums;
    int64_t step;
    path_t name;
} commit_t;

static train_status_t seal_files(commit_t *commit)
{
    const layout_t *layout = &commit->ctx->layout;
    const char *directory = commit->ctx->saving.staging_dir.text;
    TRY(comm_agree(layout->rank ? TRAIN_OK : checkpoint_find_files(directory, &commit->files)));
    TRY(comm_broadcast_json(&commit->files));
    size_t count = json_array_size(commit->files);
    commit->checksums = memory_zeroed(count, sizeof *commit->checksums);
    TRY(comm_agree(commit->checksums ? checkpoint_seal_share(directory, commit->files, layout->rank,
                                                             layout->size, commit->checksums)
                                     : FAIL_MEMORY()));
    return comm_allreduce(commit->checksums, count, ELEMENT_INT64, TRAIN_REDUCE_MAX);
}

static train_status_t name_checkpoint(commit_t *commit)
{
    train_context_t *ctx = commit->ctx;
    TRY(checkpoint_next_name(ctx->storage.trial_dir, &commit->name));
    return pump_send_note(&ctx->pump,
                          json_pack("{s{ss sI}}", "checkpoint", "name", commit->name.text,
                                    "next_step", (json_int_t)ctx->saving.next_step));
}

static train_status_t publish(commit_t *commit)
{
    const train_context_t *ctx = commit->ctx;
    size_t index;
    json_t *file;
    json_array_foreach (commit->files, index, file)
        if (json_object_set_new(file, "crc32c", json_integer(commit->checksums[index])) != 0)
            return FAIL_MEMORY();
    json_t *manifest =
        json_pack("{sI sI si sf sO sO}", "next_step", (json_int_t)ctx->saving.next_step, "step",
                  (json_int_t)commit->step, "world_size", ctx->layout.size, "created", clock_unix(),
                  "files", commit->files, "rows", commit->rows);
    train_status_t status =
        checkpoint_publish(ctx->saving.staging_dir.text, manifest,
                           path_join(ctx->storage.trial_dir, commit->name.text).text);
    json_decref(manifest);
    return status;
}

static train_status_t run_commit(commit_t *commit, bool ok)
{
    train_context_t *ctx = commit->ctx;
    bool is_root = ctx->layout.rank == 0;
    TRY(comm_agree(ok ? TRAIN_OK
                      : FAIL(TRAIN_ERR_REJECTED,
                             "rank %d voted against the checkpoint for step %" PRId64,
                             ctx->layout.rank, ctx->saving.next_step)));
    commit->step = recorder_position(&ctx->recorder).step;
    TRY(comm_allreduce(&commit->step, 1, ELEMENT_INT64, TRAIN_REDUCE_MAX));
    TRY(seal_files(commit));
    TRY(comm_agree(is_root ? name_checkpoint(commit) : TRAIN_OK));
    TRY(comm_agree(pump_sync(&ctx->pump, &commit->rows)));
    return comm_agree(is_root ? publish(commit) : TRAIN_OK);
}

train_status_t train_checkpoint_commit(train_context_t *ctx, bool ok)
{
    TRY(collective_begin(ctx, CALL_CHECKPOINT));
    saving_t *saving = &ctx->saving;
    if (!saving->open)
        return collective_end_agreed(ctx, FAIL(TRAIN_ERR_STATE, "no checkpoint has been begun"));
    saving->open = false;

    commit_t commit = {.ctx = ctx};
    train_status_t status = run_commit(&commit, ok);
    json_decref(commit.files);
    json_decref(commit.rows);
    free(commit.checksums);
    if (status != TRAIN_OK) {
        error_format("no checkpoint was saved: %s", train_last_error());
        discard_staging(ctx);
    } else if (ctx->layout.rank == 0) {
        error_report(retention_apply(&saving->retention, ctx->storage.trial_dir, false));
    }
    /* Also after a failure, or a full disk would be tried again in every step. */
    ctx->stopping.last_checkpoint = clock_now();
    pending_requests_note_commit(&ctx->stopping.pending, status);
    return collective_end_agreed(ctx, status);
}
