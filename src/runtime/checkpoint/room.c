/* A storage with room for just the checkpoints that are kept has none for the next. */
#include "runtime/context.h"
#include "store/checkpoint/holds.h"

/* The next checkpoint may be a little larger, and the rows need room too. */
#define ROOM_FACTOR 1.05

/* Only rank 0 looks ahead, and only it knows what the coming checkpoint will say of the newest. */
void saves_make_room(train_context_t *ctx, bool is_full, bool is_interim)
{
    saves_t *saves = &ctx->saves;
    const char *trial_dir = ctx->storage.trial_dir;
    bool is_root = ctx->layout.rank == 0;
    bool is_short =
        is_full
        || (is_root && path_free_bytes(trial_dir) < ROOM_FACTOR * manifest_bytes(&saves->previous));
    saves->has_found_storage_full |= is_full;
    if (!is_short && !saves->has_found_storage_full)
        return;
    saved_error_t cause = error_save(TRAIN_ERR_IO);
    bool may_be_unread =
        !saves->has_handed_over || (!saves->has_published && ctx->audit.unrestored.count);
    /* A kill in this save would then cost more, so an old lack of room is not cause enough. */
    bool may_take_newest =
        is_root && !may_be_unread && (is_short || saves->latest.follows_io_failure);
    coming_checkpoint_t coming = {is_interim, .may_spare_newest = !may_take_newest};
    path_t deleted = {""};
    pthread_mutex_lock(&ctx->guard.checkpoints);
    retention_make_room(&ctx->retention, trial_dir, coming, &deleted);
    pthread_mutex_unlock(&ctx->guard.checkpoints);
    if (is_full && ctx->settings.on_checkpoint)
        holds_ask_for_room(trial_dir);
    if (*deleted.text && !saves->warned_of_storage)
        say("the storage is nearly full, so %s is deleted before the next checkpoint is saved, and "
            "not after",
            deleted.text);
    saves->warned_of_storage |= *deleted.text != '\0';
    error_restore(&cause);
}
