/* What becomes of a trial's checkpoints when --guard trips. */
#include "store/file_names.h"
#include "store/publish/publisher.h"

static train_status_t set_aside_from(checkpoint_store_t *store, int64_t step)
{
    const char *trial_dir = store->trial_dir;
    strings_auto_t names = {0};
    bool has_moved = false;
    int64_t last_sound = INT64_MAX;
    TRY(checkpoint_list(trial_dir, &names));
    for (size_t i = names.count; i-- > 0;) {
        manifest_auto_t manifest = {0};
        if (manifest_load(path_join(trial_dir, names.all[i]).text, &manifest) != TRAIN_OK)
            continue;
        const mark_t *mark = marks_find_last_sound(&manifest);
        if (manifest.step < step && last_sound == INT64_MAX && mark
            && path_exists(path_join(trial_dir, checkpoint_name(mark->checkpoint).text).text)) {
            last_sound = mark->checkpoint;
            say("a restart goes on from %s, %s", checkpoint_name(last_sound).text,
                mark_describe(mark).text);
        }
        if (manifest.step < step && checkpoint_number(names.all[i]) <= last_sound)
            break;
        TRY(store_set_aside(store, names.all[i], DIVERGED_PREFIX));
        has_moved = true;
    }
    return has_moved ? path_sync(trial_dir) : TRAIN_OK;
}

train_status_t publisher_note_divergence(publisher_t *publisher, int64_t step, const char *message)
{
    pthread_mutex_lock(&publisher->mutex);
    publisher->diverged_in = step;
    publisher->divergence = message;
    train_status_t status = set_aside_from(&publisher->store, step);
    pthread_mutex_unlock(&publisher->mutex);
    return status;
}
