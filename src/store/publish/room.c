/* A storage with room for just the checkpoints that are kept has none for the next. */
#include "store/publish/publisher.h"

/* The next checkpoint may be a little larger, and the rows need room too. */
#define ROOM_FACTOR 1.05

static bool seems_short(const publisher_t *publisher)
{
    return path_free_bytes(publisher->store.trial_dir)
           < ROOM_FACTOR * manifest_bytes(&publisher->previous);
}

static void make_room(publisher_t *publisher, room_request_t request)
{
    checkpoint_store_t *store = &publisher->store;
    bool is_short = request.is_full || (request.is_publisher && seems_short(publisher));
    if (is_short && !request.is_full && trash_is_busy(&store->trash)) {
        trash_empty_now(store->trial_dir);
        is_short = seems_short(publisher);
    }
    publisher->has_found_storage_full |= request.is_full;
    if (!is_short && !publisher->has_found_storage_full)
        return;
    /* A kill in this save would then cost more, so an old lack of room is not cause enough. */
    bool may_take_newest =
        request.is_publisher && !request.may_be_unread && (is_short || request.follows_io_failure);
    coming_checkpoint_t coming = {request.is_interim, .may_spare_newest = !may_take_newest};
    path_t deleted = {""};
    if (store_refresh(store, true) == TRAIN_OK)
        retention_make_room(&publisher->retention, store, coming, &deleted);
    /* Another rank may have begun it. Helping is simpler than waiting. */
    trash_empty_now(store->trial_dir);
    if (request.is_full && request.has_hook)
        hook_queue_ask_for_room(store->trial_dir);
    if (*deleted.text && !publisher->warned_of_storage)
        say("the storage is nearly full, so %s is deleted before the next checkpoint is saved, and "
            "not after",
            deleted.text);
    publisher->warned_of_storage |= *deleted.text != '\0';
}

void publisher_make_room(publisher_t *publisher, room_request_t request)
{
    saved_error_t cause = error_save(TRAIN_ERR_IO);
    pthread_mutex_lock(&publisher->mutex);
    make_room(publisher, request);
    pthread_mutex_unlock(&publisher->mutex);
    error_restore(&cause);
}
