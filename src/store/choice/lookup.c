#include "store/choice/lookup.h"

#include "store/choice/best.h"
#include "store/file_names.h"
#include "store/record/lock.h"
#include "store/record/sweep_member.h"

path_t experiment_directory(const settings_t *settings, const char *experiment)
{
    char safe[NAME_BYTES_IN_PATH + 1];
    text_file_name(safe, sizeof safe, experiment);
    return path_join(settings_storage(settings).text, safe);
}

path_t trial_folder_prefix(const char *name)
{
    char safe[NAME_BYTES_IN_PATH + 1];
    text_file_name(safe, sizeof safe, name);
    return path_format("%s_", safe);
}

bool trial_is_copy(const char *directory, const trial_record_t *record)
{
    return !text_equals(
        path_base_name(directory),
        path_format("%s%s", trial_folder_prefix(record->name).text, record->id).text);
}

/* By its name alone, so that a damaged copy stops no resume. */
static bool may_be_trial(const char *directory)
{
    const char *id = strrchr(path_base_name(directory), '_');
    return id && strlen(id + 1) == ID_LENGTH && strspn(id + 1, "0123456789abcdef") == ID_LENGTH
           && path_exists(path_join(directory, TRIAL_FILE).text);
}

static train_status_t list_paths(const char *directory, const char *prefix,
                                 bool (*test)(const char *), strings_t *paths)
{
    strings_auto_t listing = {0};
    TRY(path_is_directory(directory) ? directory_list(directory, prefix, &listing) : TRAIN_OK);
    for (size_t i = 0; i < listing.count; i++) {
        path_t path = path_join(directory, listing.all[i]);
        if ((!test || test(path.text)) && !strings_add(paths, "%s", path.text))
            return FAIL_MEMORY();
    }
    return TRAIN_OK;
}

train_status_t experiment_list_trials(const char *experiment_dir, const char *prefix,
                                      strings_t *trials)
{
    return list_paths(experiment_dir, prefix, may_be_trial, trials);
}

static train_status_t is_called(const char *directory, const char *word, bool takes_sweeps,
                                bool *is_meant)
{
    path_t folder = path_format("%s", path_base_name(directory));
    char *id = strrchr(folder.text, '_'), *suffix = strrchr(folder.text, '.');
    bool is_whole = text_equals(folder.text, word), is_of_sweep = text_equals(suffix, SWEEP_SUFFIX);
    if (is_of_sweep)
        *suffix = '\0';
    bool is_addressed =
        is_whole || text_equals(folder.text, word) || (id && text_equals(id + 1, word));
    *is_meant =
        id
        && (is_addressed
            || text_equals(folder.text,
                           path_format("%s%s", trial_folder_prefix(word).text, id + 1).text))
        && (is_of_sweep ? takes_sweeps && path_is_sweep(directory) : may_be_trial(directory));
    if (!*is_meant || is_of_sweep)
        return TRAIN_OK;
    /* One that cannot be read may be the one that is meant; going on without it would hide that. */
    record_auto_t record = {0};
    TRY(record_load(directory, &record));
    *is_meant =
        !trial_is_copy(directory, &record) && (is_addressed || text_equals(record.name, word));
    return TRAIN_OK;
}

/* Leaves *found empty if there is none. `experiment` may be NULL. */
static train_status_t find_by_word(const settings_t *settings, const char *experiment,
                                   const char *word, bool takes_sweeps, path_t *found)
{
    strings_auto_t experiments = {0}, paths = {0};
    *found = (path_t){""};
    if (experiment)
        TRY(list_paths(experiment_directory(settings, experiment).text, "", NULL, &paths));
    else
        TRY(list_paths(settings_storage(settings).text, "", path_is_directory, &experiments));
    for (size_t i = 0; i < experiments.count; i++)
        TRY(list_paths(experiments.all[i], "", NULL, &paths));
    for (size_t i = 0; i < paths.count; i++) {
        bool is_meant;
        TRY(is_called(paths.all[i], word, takes_sweeps, &is_meant));
        if (is_meant && *found->text)
            return FAIL(TRAIN_ERR_SETTING, "%s may mean %s or %s. Give the path of one", word,
                        found->text, paths.all[i]);
        if (is_meant)
            *found = path_format("%s", paths.all[i]);
    }
    return TRAIN_OK;
}

static train_status_t refuse_absent(const settings_t *settings, const char *word)
{
    return strchr(word, '/')
               ? FAIL(TRAIN_ERR_SETTING, "there is no trial at %s", path_absolute(word).text)
               : FAIL(TRAIN_ERR_SETTING, "there is no trial %s in %s", word,
                      settings_storage(settings).text);
}

train_status_t trial_find_named(const settings_t *settings, path_t *directory)
{
    const char *given = settings->resume_from;
    *directory = path_absolute(given);
    if (path_exists(path_join(directory->text, TRIAL_FILE).text))
        return TRAIN_OK;
    if (path_exists(path_join(directory->text, MANIFEST_FILE).text))
        return FAIL(TRAIN_ERR_SETTING,
                    "--resume-from: %s is a checkpoint. Give its trial, or start a new one with "
                    "--from-checkpoint",
                    given);
    train_status_t status = find_by_word(settings, settings->experiment, given, false, directory);
    if (status == TRAIN_OK && !*directory->text)
        status = refuse_absent(settings, given);
    return status == TRAIN_OK ? status : FAIL(status, "--resume-from: %s", train_last_error());
}

train_status_t trial_find_source(const settings_t *settings, const char *word, path_t *directory)
{
    *directory = path_absolute(word);
    if (!path_exists(path_join(directory->text, TRIAL_FILE).text)
        && !path_is_sweep(directory->text)) {
        TRY(find_by_word(settings, settings->experiment, word, true, directory));
        if (!*directory->text && settings->experiment)
            TRY(find_by_word(settings, NULL, word, true, directory));
        TRY(*directory->text ? TRAIN_OK : refuse_absent(settings, word));
    }
    path_t sweep = *directory;
    if (!path_is_sweep(sweep.text))
        return TRAIN_OK;
    TRY(sweep_find_winner(sweep.text, directory));
    if (lock_is_held(sweep.text))
        say("%s is still running, so %s is only its best trial so far", sweep.text,
            path_base_name(directory->text));
    return TRAIN_OK;
}
