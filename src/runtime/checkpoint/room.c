/* A storage with room for just the checkpoints that are kept has none for the next. */
#include "runtime/context.h"

/* The next checkpoint may be a little larger, and the rows need room too. */
#define ROOM_FACTOR 1.05

/* Only rank 0 looks ahead, and only it knows what the coming checkpoint will say of the newest. */
void saves_make_room(train_context_t *ctx, bool is_full, bool is_interim)
{
    saves_t *saves = &ctx->saves;
    const char *trial_dir = ctx->storage.trial_dir;
    bool is_root = ctx->layout.rank == 0;
    saves->has_found_storage_full |= is_full;
    if (!saves->has_found_storage_full
        && !(is_root
             && path_free_bytes(trial_dir) < ROOM_FACTOR * manifest_bytes(&saves->previous)))
        return;
    saved_error_t cause = error_save(TRAIN_ERR_IO);
    bool may_be_unread =
        !saves->has_handed_over || (!saves->has_published && ctx->audit.unrestored.count);
    coming_checkpoint_t coming = {is_interim, .may_spare_newest = !is_root || may_be_unread};
    path_t deleted = {""};
    pthread_mutex_lock(&ctx->guard.checkpoints);
    retention_make_room(&ctx->retention, trial_dir, coming, &deleted);
    pthread_mutex_unlock(&ctx->guard.checkpoints);
    if (*deleted.text && !saves->warned_of_storage)
        say("the storage is nearly full, so %s is deleted before the next checkpoint is saved, and "
            "not after",
            deleted.text);
    saves->warned_of_storage |= *deleted.text != '\0';
    error_restore(&cause);
}
