#include "store/choice/parent.h"

#include "config/recorded.h"
#include "store/checkpoint/checkpoint.h"
#include "store/checkpoint/holds.h"
#include "store/choice/address.h"
#include "store/file_names.h"
#include "store/record/attempts.h"

static const char *word_of(const settings_t *settings)
{
    return settings->init_from ? settings->init_from : settings->from_checkpoint;
}

/* All that can be told without reading the data, which the ranks will do together. */
static train_status_t examine(const char *checkpoint, manifest_t *manifest)
{
    manifest_clear(manifest);
    TRY(manifest_load(checkpoint, manifest));
    for (size_t i = 0; i < manifest->files.count; i++) {
        path_t path;
        struct stat facts;
        TRY(checkpoint_locate_file(checkpoint, &manifest->files.all[i], &path));
        if (lstat(path.text, &facts) != 0 ? errno == ENOENT
                                          : facts.st_size != manifest->files.all[i].size)
            return FAIL(TRAIN_ERR_FORMAT,
                        "%s is missing, or has another size than it was saved with", path.text);
    }
    return TRAIN_OK;
}

static train_status_t find_newest_whole(const char *directory, checkpoint_address_t *address,
                                        manifest_t *manifest, int look)
{
    strings_auto_t names = {0};
    TRY(checkpoint_list(directory, &names));
    for (size_t i = names.count; i-- > 0;) {
        address->path = path_join(directory, names.all[i]);
        train_status_t status = examine(address->path.text, manifest);
        if (status != TRAIN_ERR_FORMAT || address_is_stale(address, look))
            return status;
        say("%s is damaged, and is not used: %s", names.all[i], train_last_error());
    }
    return FAIL(TRAIN_ERR_SETTING, "%s holds no whole checkpoint", directory);
}

/* The attempt that saved it, whose parameters a later one may have changed. */
static const attempt_record_t *saver_of(const trial_record_t *record, const manifest_t *manifest)
{
    size_t count = record->attempts.count;
    while (count > 1
           && (record->attempts.all[count - 1].first_step < 0
               || record->attempts.all[count - 1].first_step >= manifest->next_step))
        count--;
    return attempts_own(record, count);
}

static train_status_t describe_trial(parent_t *parent, const manifest_t *manifest, bool hands_down)
{
    path_t directory = path_parent(parent->checkpoint);
    record_auto_t record = {0};
    if (!path_exists(path_join(directory.text, TRIAL_FILE).text)) {
        if (hands_down)
            say("%s does not lie in its trial, so the parameters that it was given are not known",
                parent->checkpoint);
        return TRAIN_OK;
    }
    TRY(record_load(directory.text, &record));
    TRY(string_assign(&parent->id, record.id));
    TRY(string_assign(&parent->name, record.name));
    TRY(hands_down ? skips_copy(&parent->skips, &record.skips) : TRAIN_OK);
    TRY(attempts_complete(&record, directory.text));
    const attempt_record_t *saver = saver_of(&record, manifest);
    if (saver && !saver->settings)
        saver = attempts_own(&record, record.attempts.count);
    return hands_down && saver && saver->settings
               ? json_assign(&parent->settings, json_incref(saver->settings))
               : TRAIN_OK;
}

/* The manifest stays empty for weights that something else wrote. */
static train_status_t choose(const settings_t *settings, const char *word,
                             checkpoint_address_t *address, manifest_t *manifest, int look)
{
    strings_auto_t inside = {0};
    TRY(address_resolve(settings, word, address));
    path_t found = address->path;
    if (address->is_newest)
        return find_newest_whole(path_parent(found.text).text, address, manifest, look);
    if (path_exists(path_join(found.text, MANIFEST_FILE).text) || address_is_stale(address, look))
        return examine(found.text, manifest);
    TRY(path_is_directory(found.text) ? checkpoint_list(found.text, &inside) : TRAIN_OK);
    if ((address->is_newest = inside.count))
        return find_newest_whole(found.text, address, manifest, look);
    return settings->init_from
               ? TRAIN_OK
               : FAIL(TRAIN_ERR_SETTING, "%s holds no whole checkpoint", found.text);
}

static train_status_t look_up(const settings_t *settings, const char *word, parent_t *parent)
{
    checkpoint_address_t address;
    manifest_auto_t manifest = {0};
    train_status_t status;
    int look = 0;
    do
        status = choose(settings, word, &address, &manifest, ++look);
    while (status != TRAIN_OK && address_is_stale(&address, look));
    TRY(status);
    TRY(settings_have_init_rules(settings, NULL)
            ? TRAIN_OK
            : json_assign(&parent->rules, settings_init_rules(settings)));
    parent->is_newest = address.is_newest;
    TRY(string_assign(&parent->checkpoint, address.path.text));
    if (*address.remark.text)
        say("%s", address.remark.text);
    if (!manifest.source)
        return TRAIN_OK;
    parent->next_step = manifest.next_step;
    return describe_trial(parent, &manifest, !settings->init_from);
}

static train_status_t find(const settings_t *settings, const char *word, parent_t **parent)
{
    if (!(*parent = schema_create(&parent_schema, settings->parent)))
        return FAIL_MEMORY();
    train_status_t status = settings->parent ? TRAIN_OK : look_up(settings, word, *parent);
    if (status == TRAIN_OK || status == TRAIN_ERR_MEMORY)
        return status;
    parent_release(parent);
    *parent = NULL;
    return FAIL(TRAIN_ERR_SETTING, "%s: %s",
                settings->init_from ? "--init-from" : "--from-checkpoint", train_last_error());
}

train_status_t parent_find(const settings_t *settings, parent_t **parent)
{
    return word_of(settings) ? find(settings, word_of(settings), parent) : TRAIN_OK;
}

train_status_t parent_find_for(const trial_t *trial, const settings_t *settings, parent_t **parent)
{
    const trial_record_t *record = &trial->record;
    strings_auto_t own = {0};
    const char *word = word_of(settings),
               *recorded = settings->init_from ? record->init_from : record->from_checkpoint;
    bool is_same = word && origin_is_named(recorded, word);
    /* One that has gone before any attempt could begin from it has decided nothing. */
    const attempt_record_t *latest = attempts_own(record, record->attempts.count);
    bool is_void = record->parent && record->parent->checkpoint && !settings->parent
                   && (!latest || latest->first_step < 0)
                   && !path_exists(record->parent->checkpoint);
    if (!word
        || (is_same && record->parent && !is_void
            && (settings->parent || settings_have_init_rules(settings, record->parent->rules))))
        return TRAIN_OK;
    TRY(checkpoint_list(trial->directory, &own));
    return own.count ? TRAIN_OK
                     : find(settings, is_same && !is_void ? record_parent_checkpoint(record) : word,
                            parent);
}

void parent_borrow(const parent_t *parent, const char *borrower)
{
    if (parent && parent->checkpoint && hold_place(parent->checkpoint, borrower) != TRAIN_OK
        && lock_is_held(path_parent(parent->checkpoint).text))
        say("the job that saved %s is running, and may delete it: %s", parent->checkpoint,
            train_last_error());
}

train_status_t parent_secure(parent_t **parent, const settings_t *settings, const char *borrower)
{
    for (int tries = 1;; tries++) {
        const char *checkpoint = (*parent)->checkpoint;
        parent_borrow(*parent, borrower);
        if (!checkpoint || settings->parent || tries == ADDRESS_MOST_LOOKS
            || path_exists(checkpoint))
            return TRAIN_OK;
        parent_auto_t *newer = NULL;
        hold_release(checkpoint, borrower);
        TRY(find(settings, word_of(settings), &newer));
        SWAP(*parent, newer);
    }
}

static train_status_t hand_down(parent_t *parent, const settings_t *settings)
{
    strings_auto_t withheld = {0}, taken = {0};
    AUTO(settings_clear) settings_t handed = {0};
    TRY(json_assign(&parent->settings,
                    recorded_settings_hand_down(parent->settings, settings, &withheld)));
    TRY(settings_take_recorded_params(&handed, parent->settings));
    json_auto_t *params = settings_given_params(&handed);
    FOR_EACH_MEMBER (params, name, value)
        strings_add(&taken, "%s=%s", name, json_brief(value).text);
    if (taken.count && !settings->quiet)
        say("keeping the parameters that %s was given: %s", parent->id, strings_brief(&taken).text);
    if (withheld.count && !settings->parent)
        say("%s was given secrets, which were not recorded. If this trial needs them, give them "
            "again: %s",
            parent->id, strings_brief(&withheld).text);
    return TRAIN_OK;
}

train_status_t parent_adopt(trial_t *trial, const settings_t *settings, parent_t **parent)
{
    trial_record_t *record = &trial->record;
    if (!*parent)
        return TRAIN_OK;
    if (record->parent && record->parent->checkpoint)
        hold_release(record->parent->checkpoint, trial->directory);
    TRY(parent_secure(parent, settings, trial->directory));
    SWAP(record->parent, *parent);
    TRY(skips_copy(&record->skips, &record->parent->skips));
    path_t name = origin_name(word_of(settings));
    TRY(string_assign(&record->init_from, settings->init_from ? name.text : NULL));
    TRY(string_assign(&record->from_checkpoint, settings->init_from ? NULL : name.text));
    /* A trial that has begun has parameters of its own. */
    const attempt_record_t *first = record->attempts.all;
    if (record->attempts.count > 1 || (record->attempts.count && first->status != TRIAL_RUNNING)) {
        json_decref(record->parent->settings);
        record->parent->settings = NULL;
    }
    return record->parent->settings ? hand_down(record->parent, settings) : TRAIN_OK;
}
