#include "store/publish/publisher.h"

#include "store/file_names.h"
#include "store/record/record.h"

void publisher_init(publisher_t *publisher, const char *trial_dir, retention_t retention)
{
    publisher->mutex = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    publisher->store.trial_dir = trial_dir;
    publisher->retention = retention;
    publisher->previous_number = -1;
}

static train_status_t unlock(publisher_t *publisher, train_status_t status)
{
    pthread_mutex_unlock(&publisher->mutex);
    return status;
}

train_status_t publisher_start_from(publisher_t *publisher, const manifest_t *manifest,
                                    int64_t number)
{
    pthread_mutex_lock(&publisher->mutex);
    publisher->since_step = number >= 0 ? manifest_since_step_of_next(manifest) : 0;
    publisher->previous_number = number;
    manifest_clear(&publisher->previous);
    return unlock(publisher, schema_read(&manifest_schema, &publisher->previous, manifest->source));
}

static trial_point_t point_of(const manifest_t *manifest)
{
    return (trial_point_t){manifest->next_step, manifest_training_s(manifest)};
}

trial_point_t publisher_last_point(publisher_t *publisher)
{
    pthread_mutex_lock(&publisher->mutex);
    trial_point_t point = point_of(&publisher->previous);
    /* Another trial's time is not this one's, and nor are its steps after --init-from. */
    if (publisher->previous_number < 0)
        point = (trial_point_t){publisher->first_step, 0};
    pthread_mutex_unlock(&publisher->mutex);
    return point;
}

static train_status_t find_last_before(const publisher_t *publisher, bad_loss_t *loss)
{
    const checkpoint_store_t *store = &publisher->store;
    const mark_t *known = marks_find_loss(&publisher->previous, loss->name, loss->since_step);
    loss->last_before = known ? known->checkpoint : -1;
    for (size_t i = store->entries.count; !known && loss->last_before < 0 && i-- > 0;) {
        store_entry_t *entry = &store->entries.all[i];
        TRY(store_describe(store, entry));
        /* One that is damaged, or that has just gone, is none to keep. */
        if (!entry->is_damaged && entry->next_step <= loss->since_step)
            loss->last_before = entry->number;
    }
    return TRAIN_OK;
}

static train_status_t add_marks(const publisher_t *publisher, publication_t *save,
                                strings_t *new_nans)
{
    const checkpoint_store_t *store = &publisher->store;
    const strings_t none = {0};
    mark_facts_t facts = {.number = save->number,
                          .store = store,
                          .previous = &publisher->previous,
                          .previous_number = publisher->previous_number,
                          .previous_step = publisher->previous.next_step,
                          .unread =
                              publisher->has_published || !save->unread ? &none : save->unread,
                          .losses = save->losses,
                          .loss_count = save->loss_count};
    size_t count = store->entries.count;
    if (count && store->entries.all[count - 1].number < facts.previous_number) {
        /* That has gone, to make room or by the user's hand. */
        manifest_auto_t newest = {0};
        TRY(store_load_newest(store, &newest, &facts.previous_number));
        facts.previous_step = newest.next_step;
    }
    for (size_t i = 0; i < save->loss_count; i++)
        TRY(find_last_before(publisher, &save->losses[i]));
    return marks_make(save->manifest, &facts, new_nans);
}

/* The checkpoint before gives way if it is of the same step, and has nothing that this one lacks:
 * no files of the program's, and no claim to be spared by retention. */
static bool replaces_previous(const publisher_t *publisher, const publication_t *save)
{
    const manifest_t *previous = &publisher->previous, *manifest = save->manifest;
    const retention_t *retention = &publisher->retention;
    int64_t number = publisher->previous_number;
    record_auto_t record = {0};
    /* With rows between the two, it may be the better one, or the last before a divergence. */
    bool may_be_better =
        previous->step != manifest->step && (retention->is_guarded || retention->keep_by);
    return store_find(&publisher->store, number) && save->has_only_state && !manifest->is_interim
           && previous->next_step == manifest->next_step && previous->files.count && !may_be_better
           && manifest_count_state_files(previous) == previous->files.count
           && !marks_find_sparing(manifest, number)
           && record_load(publisher->store.trial_dir, &record) == TRAIN_OK
           && number >= record.protected_checkpoints;
}

/* Only where trainrun has its lock beside ours, or nobody would empty the queue. */
static train_status_t queue_for_hook(publisher_t *publisher, const char *name)
{
    const char *trial_dir = publisher->store.trial_dir;
    strings_auto_t locks = {0};
    TRY(publisher->has_seen_trainrun ? TRAIN_OK : directory_list(trial_dir, LOCK_PREFIX, &locks));
    publisher->has_seen_trainrun |= locks.count > 1;
    if (publisher->has_seen_trainrun || clock_now() < publisher->trainrun_due)
        return hook_queue_add(trial_dir, name);
    say("--on-checkpoint has no effect: trainrun does not see the trial that rank 0 writes on %s",
        host_name().text);
    publisher->queues_for_hook = false;
    return TRAIN_OK;
}

/* A loop's last save is often its latest over again. The two then share their hook and scores. */
static train_status_t note_if_repeat(const publisher_t *publisher, manifest_t *manifest)
{
    const manifest_t *previous = &publisher->previous;
    if (publisher->previous_number < 0 || previous->next_step != manifest->next_step
        || !manifests_have_same_files(previous, manifest))
        return TRAIN_OK;
    return string_assign(&manifest->same_as,
                         previous->same_as ? previous->same_as
                                           : checkpoint_name(publisher->previous_number).text);
}

static void arrange_hook(publisher_t *publisher, manifest_t *manifest, const char *name)
{
    if (!publisher->queues_for_hook || manifest->is_interim)
        return;
    bool is_repeat = manifest->same_as && publisher->previous.is_hooked;
    if (is_repeat || queue_for_hook(publisher, name) == TRAIN_OK)
        manifest->is_hooked = publisher->queues_for_hook;
    else
        say("--on-checkpoint will not run for %s: %s", name, train_last_error());
}

static void report_nans(const manifest_t *manifest, const char *name, const strings_t *tensors)
{
    const mark_t *mark = tensors->count ? marks_find_nans(manifest, tensors->all[0]) : NULL;
    if (mark)
        say("%s has NaNs in tensors that had none: %s. The last checkpoint from before, %s, is "
            "kept",
            name, strings_brief(tensors).text, checkpoint_name(mark->checkpoint).text);
    else if (tensors->count)
        say("%s, the trial's first, has NaNs in: %s", name, strings_brief(tensors).text);
}

/* Somebody may have copied a checkpoint into the trial since the number was taken. */
static train_status_t refresh_for(checkpoint_store_t *store, int64_t *number)
{
    bool is_taken = path_exists(path_join(store->trial_dir, checkpoint_name(*number).text).text);
    TRY(store_refresh(store, is_taken));
    size_t count = store->entries.count;
    if (is_taken || (count && store->entries.all[count - 1].number > *number))
        *number = store_take_number(store);
    return TRAIN_OK;
}

static train_status_t publish(publisher_t *publisher, publication_t *save)
{
    checkpoint_store_t *store = &publisher->store;
    manifest_t *manifest = save->manifest;
    strings_auto_t new_nans = {0};
    TRY(refresh_for(store, &save->number));
    path_t name = checkpoint_name(save->number);
    manifest->is_milestone = interval_falls_between(
        publisher->retention.milestones, publisher_last_point(publisher), point_of(manifest));
    manifest->is_interim &= !manifest->is_milestone;
    TRY(add_marks(publisher, save, &new_nans));
    TRY(publisher_check_divergence(publisher, manifest));
    bool replaces = replaces_previous(publisher, save);
    manifest->is_milestone |= replaces && publisher->previous.is_milestone;
    manifest->since_step = replaces ? publisher->previous.since_step : publisher->since_step;
    manifest->created = clock_unix();
    TRY(note_if_repeat(publisher, manifest));
    arrange_hook(publisher, manifest, name.text);
    manifest->save_s = fmax(seconds_rounded(clock_now() - save->began), 0.001);
    train_status_t status = store_commit(store, save->staging_dir, manifest, save->number);
    if (status == TRAIN_ERR_IO && errno_is_lack_of_room()) {
        publisher_make_room(publisher, (room_request_t){true, manifest->is_interim, true,
                                                        .may_be_unread = !publisher->has_published
                                                                         && save->unread
                                                                         && save->unread->count,
                                                        .has_hook = publisher->queues_for_hook});
        status = store_commit(store, save->staging_dir, manifest, save->number);
    }
    TRY(status);

    report_nans(manifest, name.text, &new_nans);
    if (replaces)
        error_report(store_discard(store, publisher->previous_number));
    publisher->since_step = manifest_since_step_of_next(manifest);
    atomic_store(&publisher->longest_save_s,
                 fmax(atomic_load(&publisher->longest_save_s), manifest->save_s));
    SWAP(publisher->previous, *manifest);
    publisher->previous_number = save->number;
    publisher->has_published = true;
    error_report(retention_apply(&publisher->retention, store, false));
    return TRAIN_OK;
}

train_status_t publisher_publish(publisher_t *publisher, publication_t *publication)
{
    pthread_mutex_lock(&publisher->mutex);
    return unlock(publisher, publish(publisher, publication));
}

train_status_t publisher_finish(publisher_t *publisher)
{
    pthread_mutex_lock(&publisher->mutex);
    train_status_t status = store_refresh(&publisher->store, true);
    publisher->retention.has_hook = publisher->queues_for_hook;
    if (status == TRAIN_OK)
        status = retention_apply(&publisher->retention, &publisher->store, true);
    trash_await(&publisher->store.trash);
    return unlock(publisher, status);
}
