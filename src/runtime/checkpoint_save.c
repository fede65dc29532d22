#include "runtime/checkpoint_save.h"

#include "comm/comm.h"
#include "runtime/context.h"
#include "store/file_names.h"

/* A network file system may take a moment to show a new directory to another host. */
#define VISIBLE_WITHIN_S 2.0

static train_status_t check_visible(const checkpoint_save_t *save)
{
    const train_context_t *ctx = save->ctx;
    double deadline = clock_now() + VISIBLE_WITHIN_S;
    while (!path_is_directory(save->staging_dir.text)) {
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

void checkpoint_save_discard(checkpoint_save_t *save)
{
    save->is_open = false;
    if (save->ctx->layout.rank == 0)
        path_discard(save->staging_dir.text);
}

void checkpoint_save_destroy(checkpoint_save_t *save)
{
    if (!save)
        return;
    manifest_clear(&save->manifest);
    free(save->checksums);
    free(save);
}

train_status_t checkpoint_save_begin(train_context_t *ctx, int64_t next_step,
                                     checkpoint_save_t **out)
{
    int64_t extremes[] = {next_step, ~next_step};
    TRY(comm_allreduce(extremes, 2, ELEMENT_INT64, TRAIN_REDUCE_MAX));
    if (extremes[0] != ~extremes[1])
        return FAIL(TRAIN_ERR_ARGUMENT, "train_checkpoint_begin: next_step differs between ranks");
    hex_id_t id = hex_id_random();
    TRY(comm_broadcast(&id, sizeof id, 0));

    checkpoint_save_t fresh = {
        ctx, true, path_format("%s/" SCRATCH_PREFIX "%s", ctx->storage.trial_dir, id.text),
        .manifest.next_step = next_step};
    TRY(comm_agree(ctx->layout.rank ? TRAIN_OK : directory_create_alone(fresh.staging_dir.text)));
    checkpoint_save_t *save = memory_zeroed(1, sizeof *save);
    train_status_t status = comm_agree(save ? check_visible(&fresh) : FAIL_MEMORY());
    if (status == TRAIN_OK && save) {
        *(*out = save) = fresh;
        return TRAIN_OK;
    }
    checkpoint_save_discard(&fresh);
    free(save);
    return status;
}

/* Rank 0 lists the files, and every rank gets the list. */
static train_status_t list_files(checkpoint_save_t *save)
{
    bool is_root = save->ctx->layout.rank == 0;
    TRY(comm_agree(is_root ? checkpoint_find_files(save->staging_dir.text, &save->manifest)
                           : TRAIN_OK));
    json_auto_t *list = is_root ? schema_to_json(&manifest_schema, &save->manifest) : NULL;
    TRY(comm_broadcast_json(&list));
    return comm_agree(is_root ? TRAIN_OK : schema_read(&manifest_schema, &save->manifest, list));
}

static train_status_t seal_files(checkpoint_save_t *save)
{
    const layout_t *layout = &save->ctx->layout;
    size_t count = save->manifest.files.count;
    save->checksums = memory_zeroed(count, sizeof *save->checksums);
    TRY(comm_agree(save->checksums ? checkpoint_read_share(
                       save->staging_dir.text, &save->manifest,
                       (file_share_t){layout->rank, layout->size, false}, save->checksums)
                                   : FAIL_MEMORY()));
    TRY(comm_allreduce(save->checksums, count, ELEMENT_INT64, TRAIN_REDUCE_MAX));
    for (size_t i = 0; i < count; i++)
        save->manifest.files.all[i].crc32c = save->checksums[i];
    return TRAIN_OK;
}

static train_status_t choose_name(checkpoint_save_t *save)
{
    TRY(checkpoint_next_name(save->ctx->storage.trial_dir, &save->name));
    return loop_tell_writer(&save->ctx->loop, json_pack("{s{sI}}", NOTE_CHECKPOINT, save->name.text,
                                                        (json_int_t)save->manifest.next_step));
}

static train_status_t run_stages(checkpoint_save_t *save, bool ok)
{
    train_context_t *ctx = save->ctx;
    manifest_t *manifest = &save->manifest;
    bool is_root = ctx->layout.rank == 0;
    TRY(comm_agree(ok ? TRAIN_OK
                      : FAIL(TRAIN_ERR_REJECTED,
                             "rank %d voted against the checkpoint for step %" PRId64,
                             ctx->layout.rank, manifest->next_step)));
    manifest->step = recorder_position(&ctx->recorder).step;
    TRY(comm_allreduce(&manifest->step, 1, ELEMENT_INT64, TRAIN_REDUCE_MAX));
    TRY(list_files(save));
    TRY(seal_files(save));
    TRY(comm_agree(is_root ? choose_name(save) : TRAIN_OK));
    TRY(comm_agree(flush_until_durable(ctx, &manifest->rows)));
    manifest->since_step = ctx->retention.since_step;
    manifest->world_size = ctx->layout.size;
    manifest->created = clock_unix();
    return comm_agree(
        is_root ? checkpoint_publish(save->staging_dir.text, manifest,
                                     path_join(ctx->storage.trial_dir, save->name.text).text)
                : TRAIN_OK);
}

train_status_t checkpoint_save_commit(checkpoint_save_t *save, bool ok)
{
    train_context_t *ctx = save->ctx;
    save->is_open = false;
    train_status_t status = run_stages(save, ok);
    if (status != TRAIN_OK) {
        error_format("no checkpoint was saved: %s", train_last_error());
        checkpoint_save_discard(save);
    } else if (ctx->layout.rank == 0) {
        ctx->retention.since_step = save->manifest.step + 1;
        error_report(retention_apply(&ctx->retention, ctx->storage.trial_dir, false));
    }
    /* Also after a failure, or a full disk would be tried again in every step. */
    ctx->stopping.last_checkpoint = clock_now();
    pending_requests_note_commit(&ctx->stopping.pending, status);
    return status;
}
