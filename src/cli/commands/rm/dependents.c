#include "cli/commands/rm/dependents.h"

#include "cli/commands/rm/targets.h"
#include "store/checkpoint/checkpoint.h"
#include "store/choice/lookup.h"
#include "store/record/lock.h"
#include "tools/memory.h"

/* Sets of paths, as the keys of objects. */
typedef struct deletion {
    json_t *trials, *storages, *sweeps;
    bool only_checkpoints;
} deletion_t;

static void deletion_free(deletion_t *deletion)
{
    json_decref(deletion->trials);
    json_decref(deletion->storages);
    json_decref(deletion->sweeps);
}

static void add_path(json_t *set, const char *path)
{
    if (json_object_set_new_nocheck(set, path, json_true()) != 0)
        or_die(NULL);
}

/* An origin is a trial, which stands for its newest checkpoint, or any path inside one. */
static bool would_delete(const deletion_t *deletion, const char *origin)
{
    path_t folder = path_absolute(origin), child = {""};
    while (!json_object_get(deletion->trials, folder.text)) {
        if (strlen(folder.text) < 2)
            return false;
        child = folder;
        folder = path_parent(folder.text);
    }
    return !deletion->only_checkpoints || !*child.text
           || rm_is_checkpoint_name(path_base_name(child.text));
}

static train_status_t check_trial(const deletion_t *deletion, const char *directory,
                                  strings_t *warnings)
{
    record_auto_t record = {0};
    bool is_named = json_object_get(deletion->trials, directory);
    if ((is_named && !deletion->only_checkpoints) || record_load(directory, &record) != TRAIN_OK)
        return TRAIN_OK;
    const char *origin = record_parent_checkpoint(&record);
    if (!origin || !would_delete(deletion, origin))
        return TRAIN_OK;
    path_t sweep;
    if (sweep_of(directory, &record, &sweep) && lock_is_held(sweep.text))
        return FAIL(TRAIN_ERR_BUSY, "%.400s is running, and starts its trials from %.400s",
                    sweep.text, origin);
    strings_auto_t own = {0};
    if (!is_named && !trial_status_is_success(record.status) && !trial_is_copy(directory, &record)
        && (checkpoint_list(directory, &own) != TRAIN_OK || !own.count))
        return FAIL(TRAIN_ERR_BUSY,
                    "%.400s has not finished or saved, so it still needs %.400s. Let it save, or "
                    "name it too",
                    directory, origin);
    words_add(warnings, "%s started from %s, and could not be run again", directory, origin);
    return TRAIN_OK;
}

train_status_t rm_check_dependents(const command_line_t *given, const strings_t *directories,
                                   strings_t *warnings)
{
    AUTO(deletion_free)
    deletion_t deletion = {or_die(json_object()), or_die(json_object()), or_die(json_object()),
                           flag_values(given, "checkpoints")};
    add_path(deletion.storages, catalog_storage(given).text);
    for (size_t i = 0; i < directories->count; i++) {
        const char *doomed = directories->all[i];
        bool is_trial = !target_is_checkpoint(doomed);
        path_t trial_dir = is_trial ? path_format("%s", doomed) : path_parent(doomed), sweep;
        const char *directory = trial_dir.text;
        record_auto_t record = {0};
        TRY(record_load(directory, &record));
        add_path(deletion.trials, doomed);
        add_path(deletion.storages, storage_of(given, directory, &record).text);
        if (is_trial && !deletion.only_checkpoints && sweep_of(directory, &record, &sweep))
            add_path(deletion.sweeps, sweep.text);
    }
    FOR_EACH_MEMBER (deletion.sweeps, sweep, unused) {
        if (lock_is_held(sweep))
            return FAIL(TRAIN_ERR_BUSY, "%.800s is running, and needs its trials until it ends",
                        sweep);
        words_add(warnings, "a resume of %s would run its deleted trials again", sweep);
    }
    FOR_EACH_MEMBER (deletion.storages, storage, unused) {
        json_auto_t *found = storage_find_trials(storage, NULL);
        FOR_EACH_ITEM (found, index, directory)
            TRY(check_trial(&deletion, json_string_value(directory), warnings));
    }
    return TRAIN_OK;
}
