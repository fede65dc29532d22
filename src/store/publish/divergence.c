/* What becomes of a trial's checkpoints when --guard trips. */
#include "store/file_names.h"
#include "store/publish/publisher.h"

typedef struct survivor {
    size_t count; /* of the names that stay */
    bool is_known_good;
} survivor_t;

static survivor_t find_survivor(const char *trial_dir, const strings_t *names,
                                divergence_t divergence)
{
    survivor_t fallback = {0};
    int64_t last_sound = INT64_MAX;
    for (size_t i = names->count; i-- > 0;) {
        manifest_auto_t manifest = {0};
        if (manifest_load(path_join(trial_dir, names->all[i]).text, &manifest) != TRAIN_OK
            || manifest.step >= divergence.step)
            continue;
        const mark_t *mark = marks_find_last_sound(&manifest);
        if (last_sound == INT64_MAX && mark
            && path_exists(path_join(trial_dir, checkpoint_name(mark->checkpoint).text).text)) {
            last_sound = mark->checkpoint;
            say("a restart goes back at least to %s, %s", checkpoint_name(last_sound).text,
                mark_describe(mark).text);
        }
        if (checkpoint_number(names->all[i]) > last_sound
            || manifest.next_step > divergence.latest_next_step)
            continue;
        if (manifest.step < divergence.good_step)
            return (survivor_t){i + 1, true};
        fallback.count = MAX(fallback.count, i + 1);
    }
    return fallback;
}

static train_status_t set_aside_later(publisher_t *publisher, divergence_t divergence)
{
    checkpoint_store_t *store = &publisher->store;
    strings_auto_t names = {0};
    TRY(checkpoint_list(store->trial_dir, &names));
    survivor_t survivor = find_survivor(store->trial_dir, &names, divergence);
    if (survivor.is_known_good)
        publisher->doubted_from = divergence.good_step;
    for (size_t i = names.count; i-- > survivor.count;)
        TRY(store_set_aside(store, names.all[i], DIVERGED_PREFIX));
    return survivor.count < names.count ? path_sync(store->trial_dir) : TRAIN_OK;
}

train_status_t publisher_note_divergence(publisher_t *publisher, divergence_t divergence)
{
    pthread_mutex_lock(&publisher->mutex);
    publisher->doubted_from = divergence.step;
    publisher->latest_next_step = divergence.latest_next_step;
    publisher->divergence = divergence.message;
    train_status_t status = set_aside_later(publisher, divergence);
    pthread_mutex_unlock(&publisher->mutex);
    return status;
}

train_status_t publisher_check_divergence(const publisher_t *publisher, const manifest_t *manifest)
{
    bool is_refused = publisher->divergence
                      && (manifest->step >= publisher->doubted_from
                          || manifest->next_step > publisher->latest_next_step
                          || marks_find_last_sound(manifest));
    return is_refused ? FAIL(TRAIN_ERR_STATE, "%s", publisher->divergence) : TRAIN_OK;
}
