/* A checkpoint of files that the program writes itself, between a begin and a commit. */
#include "comm/comm.h"
#include "runtime/context.h"
#include "store/file_names.h"

/* A network file system may take a moment to show a new directory to another host. */
#define VISIBLE_WITHIN_S 2.0

static train_status_t check_visible(const train_context_t *ctx, const char *directory)
{
    double deadline = clock_now() + VISIBLE_WITHIN_S;
    while (!path_is_directory(directory)) {
        /* Listing the parent also refreshes NFS's idea of it. */
        strings_t unused;
        bool sees_trial =
            directory_list(ctx->storage.trial_dir, SCRATCH_PREFIX, &unused) == TRAIN_OK;
        strings_free(&unused);
        if (!sees_trial || clock_now() > deadline)
            return storage_is_not_shared(ctx, ctx->resources.host);
        clock_sleep(0.05);
    }
    return TRAIN_OK;
}

/* The program's own writes cannot wait for room to be made, so that comes first. */
static train_status_t create_directory(train_context_t *ctx, const char *path)
{
    trash_await(&ctx->publisher.store.trash);
    if (!saves_are_busy(&ctx->saves))
        saves_make_room(ctx, false, false);
    return directory_create_alone(path);
}

static train_status_t open_directory(train_context_t *ctx, int64_t next_step)
{
    saves_t *saves = &ctx->saves;
    int64_t extremes[] = {next_step, ~next_step};
    TRY(comm_allreduce(extremes, 2, ELEMENT_INT64, TRAIN_REDUCE_MAX));
    if (extremes[0] != ~extremes[1])
        return FAIL(TRAIN_ERR_ARGUMENT, "train_checkpoint_begin: next_step differs between ranks");
    hex_id_t id = hex_id_random();
    TRY(comm_broadcast(&id, sizeof id, 0));

    path_t directory = store_staging_path(&ctx->publisher.store, id.text);
    saves->open_since = clock_now();
    TRY(comm_agree(ctx->layout.rank ? TRAIN_OK : create_directory(ctx, directory.text)));
    train_status_t status = comm_agree(check_visible(ctx, directory.text));
    if (status != TRAIN_OK && ctx->layout.rank == 0)
        path_discard(directory.text);
    TRY(status);
    saves->is_open = true;
    saves->open_step = next_step;
    saves->open_dir = directory;
    atomic_store(&ctx->shared->is_saving, true);
    return TRAIN_OK;
}

train_status_t saves_open(train_context_t *ctx, int64_t next_step, train_status_t status)
{
    atomic_store(&ctx->snapshots.is_unwanted, true);
    status = comm_agree(status == TRAIN_OK ? audit_storage(ctx) : status);
    return saves_report(ctx, status == TRAIN_OK ? open_directory(ctx, next_step) : status);
}

/* Rank 0 lists the files, and every rank gets the list. */
static train_status_t list_files(checkpoint_save_t *save, const team_t *team)
{
    bool is_root = team->rank == 0;
    TRY(comm_agree(is_root ? checkpoint_find_files(save->scratch_dir.text, &save->manifest)
                           : TRAIN_OK));
    json_auto_t *list = is_root ? schema_to_json(&manifest_schema, &save->manifest) : NULL;
    TRY(team_broadcast_json(team, &list));
    return comm_agree(is_root ? TRAIN_OK : schema_read(&manifest_schema, &save->manifest, list));
}

static train_status_t seal_files(checkpoint_save_t *save, const team_t *team)
{
    TRY(list_files(save, team));
    size_t count = save->manifest.files.count;
    AUTO_FREE int64_t *checksums = memory_zeroed(count, sizeof *checksums);
    file_share_t share = {team->rank, team->size, false};
    TRY(comm_agree(
        checksums ? checkpoint_read_share(save->scratch_dir.text, &save->manifest, share, checksums)
                  : FAIL_MEMORY()));
    TRY(comm_allreduce(checksums, count, ELEMENT_INT64, TRAIN_REDUCE_MAX));
    for (size_t i = 0; checksums && i < count; i++)
        save->manifest.files.all[i].crc32c = checksums[i];
    return TRAIN_OK;
}

train_status_t saves_commit(train_context_t *ctx, bool ok)
{
    saves_t *saves = &ctx->saves;
    if (!saves->is_open)
        return saves_report(ctx, FAIL(TRAIN_ERR_STATE, "no checkpoint has been begun"));
    saves->is_open = false;
    checkpoint_save_t save = {saves->open_dir, .manifest.next_step = saves->open_step,
                              .began = saves->open_since};
    train_status_t status = saves_begin(
        ctx, &save,
        ok ? TRAIN_OK
           : FAIL(TRAIN_ERR_REJECTED, "rank %d voted against the checkpoint for step %" PRId64,
                  ctx->layout.rank, saves->open_step));
    return saves_finish(ctx, &save, status == TRAIN_OK ? seal_files(&save, &ctx->team) : status);
}
