#include "store/record/claim.h"
#include "site/scheduler.h"
#include "store/file_names.h"
#include "store/record/attempts.h"

enum {
    CREATE_TRIES = 8
};

typedef struct wanted {
    const char *experiment, *name; /* the name may be NULL */
    path_t experiment_dir;
} wanted_t;

static path_t directory_prefix(const char *name)
{
    char safe[NAME_BYTES_IN_PATH + 1];
    text_file_name(safe, sizeof safe, name);
    return path_format("%s_", safe);
}

bool trial_is_copy(const char *directory, const trial_record_t *record)
{
    return !text_equals(path_base_name(directory),
                        path_format("%s%s", directory_prefix(record->name).text, record->id).text);
}

/* By its name alone, so that a damaged copy stops no resume. */
static bool may_be_trial(const char *directory)
{
    const char *id = strrchr(path_base_name(directory), '_');
    return id && strlen(id + 1) == ID_LENGTH && strspn(id + 1, "0123456789abcdef") == ID_LENGTH
           && path_exists(path_join(directory, TRIAL_FILE).text);
}

/* Adds the paths of an experiment's trials whose folders' names start so. */
static train_status_t list_trials(const char *experiment_dir, const char *prefix, strings_t *trials)
{
    strings_auto_t listing = {0};
    TRY(path_is_directory(experiment_dir) ? directory_list(experiment_dir, prefix, &listing)
                                          : TRAIN_OK);
    for (size_t i = 0; i < listing.count; i++) {
        path_t directory = path_join(experiment_dir, listing.all[i]);
        if (may_be_trial(directory.text) && !strings_add(trials, "%s", directory.text))
            return FAIL_MEMORY();
    }
    return TRAIN_OK;
}

/* One that cannot be read may be the one that is meant; going on without it would hide that. */
static train_status_t load_candidate(const char *directory, trial_record_t *record)
{
    train_status_t status = record_load(directory, record);
    return status == TRAIN_OK
               ? status
               : FAIL(status, "cannot tell which trial to resume: %s", train_last_error());
}

static train_status_t create_new(const wanted_t *wanted, const char *job, trial_t **trial)
{
    char start_time[32] = "trial";
    time_t now = time(NULL);
    struct tm local;
    if (localtime_r(&now, &local))
        strftime(start_time, sizeof start_time, "%Y-%m-%d_%H-%M-%S", &local);
    const char *name = wanted->name ? wanted->name : start_time;

    train_status_t status;
    int tries = 0;
    do {
        hex_id_t id = hex_id_random();
        path_t directory = path_format("%s/%s%s", wanted->experiment_dir.text,
                                       directory_prefix(name).text, id.text);
        status = trial_create(directory.text, id.text, name, wanted->experiment, job, true, trial);
    } while (status == TRAIN_ERR_IO && errno == EEXIST && ++tries < CREATE_TRIES);
    return status;
}

static bool is_wanted(const wanted_t *wanted, const trial_record_t *record)
{
    if (!text_equals(record->experiment, wanted->experiment))
        return false;
    if (wanted->name)
        return text_equals(record->name, wanted->name);
    return !scheduler_job_id() || text_equals(record->slurm_job_id, scheduler_job_id());
}

typedef struct found {
    path_t directory; /* empty if there is none */
    comparison_t comparison;
    int likeness;
    double created;
} found_t;

/* A match is best. Failing that, --resume takes the newest, and --resume-same names the nearest. A
 * script's plain command also matches the trials to which it gave parameters, but means its own. */
static int likeness_of(const comparison_t *comparison, bool wants_same)
{
    if (*comparison->contradiction.text)
        return wants_same && comparison->same_command;
    return 2 + (wants_same && !comparison->omits_params);
}
static train_status_t consider(const claim_t *claim, const char *directory, trial_record_t *record,
                               found_t *best)
{
    found_t found = {path_format("%s", directory), .created = record->created};
    TRY(attempts_complete(record, directory));
    const attempt_record_t *own = attempts_own(record, record->attempts.count);
    TRY(attempts_compare(record, own ? own : &(attempt_record_t){0}, claim->settings,
                         claim->command, &found.comparison));
    found.likeness = likeness_of(&found.comparison, claim->settings->resume_same);
    /* --resume must not take the trial that is to be fine-tuned for the fine-tuning. */
    const char *init_from = claim->settings->init_from;
    if (init_from && !claim->settings->resume_same
        && !text_equals(record->init_from, path_absolute(init_from).text))
        return TRAIN_OK;
    if (!*best->directory.text || found.likeness > best->likeness
        || (found.likeness == best->likeness && found.created > best->created))
        *best = found;
    return TRAIN_OK;
}

static train_status_t find_to_resume(const claim_t *claim, const wanted_t *wanted, found_t *best)
{
    path_t prefix = wanted->name ? directory_prefix(wanted->name) : path_format("%s", "");
    strings_auto_t trials = {0};
    TRY(list_trials(wanted->experiment_dir.text, prefix.text, &trials));
    for (size_t i = 0; i < trials.count; i++) {
        record_auto_t record = {0};
        if (wanted->name
            && strlen(path_base_name(trials.all[i])) != strlen(prefix.text) + ID_LENGTH)
            continue;
        TRY(load_candidate(trials.all[i], &record));
        if (is_wanted(wanted, &record) && !trial_is_copy(trials.all[i], &record))
            TRY(consider(claim, trials.all[i], &record, best));
    }
    return TRAIN_OK;
}

static train_status_t list_storage(const settings_t *settings, strings_t *trials)
{
    path_t storage = settings_storage(settings);
    strings_auto_t experiments = {0};
    if (settings->experiment)
        return list_trials(experiment_directory(settings, settings->experiment).text, "", trials);
    TRY(path_is_directory(storage.text) ? directory_list(storage.text, "", &experiments)
                                        : TRAIN_OK);
    for (size_t i = 0; i < experiments.count; i++)
        TRY(list_trials(path_join(storage.text, experiments.all[i]).text, "", trials));
    return TRAIN_OK;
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

    strings_auto_t trials = {0};
    size_t count = 0;
    TRY(list_storage(settings, &trials));
    for (size_t i = 0; i < trials.count; i++) {
        const char *folder = path_base_name(trials.all[i]), *id = strrchr(folder, '_') + 1;
        bool is_addressed = text_equals(folder, given) || text_equals(id, given);
        record_auto_t record = {0};
        if (!is_addressed
            && !text_equals(folder, path_format("%s%s", directory_prefix(given).text, id).text))
            continue;
        TRY(load_candidate(trials.all[i], &record));
        if (trial_is_copy(trials.all[i], &record)
            || !(is_addressed || text_equals(record.name, given)))
            continue;
        if (count++)
            return FAIL(TRAIN_ERR_SETTING,
                        "--resume-from: %s may mean %s or %s. Give the path of one", given,
                        directory->text, trials.all[i]);
        *directory = path_format("%s", trials.all[i]);
    }
    return count ? TRAIN_OK
                 : FAIL(TRAIN_ERR_SETTING, "--resume-from: there is no trial %s in %s", given,
                        settings_storage(settings).text);
}

/* The program's options may ask for another trial than the one that trainrun expected: by their
 * names, or by parameters that trainrun could not see. */
static train_status_t check_claimed(const claim_t *claim, const wanted_t *wanted, bool *is_right)
{
    const trial_address_t *claimed = claim->claimed;
    *is_right =
        claimed
        && (claim->settings->resume_from
            || (text_equals(path_parent(claimed->directory).text, wanted->experiment_dir.text)
                && (!wanted->name || text_equals(wanted->name, claimed->name))));
    if (!*is_right || !claim->settings->resume_same || claim->settings->resume_from
        || !may_be_trial(claimed->directory))
        return TRAIN_OK;
    record_auto_t record = {0};
    comparison_t comparison = {0};
    TRY(record_load(claimed->directory, &record));
    const attempt_record_t *own = attempts_own(&record, MAX(record.attempts.count, 1) - 1);
    if (own && own->first_step >= 0)
        TRY(attempts_compare(&record, own, claim->settings, NULL, &comparison));
    *is_right = !*comparison.contradiction.text;
    return TRAIN_OK;
}

/* A program may split its ranks into several trials. The others get directories of their own. */
static bool is_first_to_join(const trial_address_t *claimed)
{
    path_t marker = path_join(claimed->directory, JOINED_FILE);
    return file_store(marker.text, O_EXCL, "", 0, false) == TRAIN_OK || errno != EEXIST;
}

static train_status_t join_claimed(const wanted_t *wanted, const trial_address_t *claimed,
                                   const char *job, trial_t **trial, bool *existed)
{
    const char *directory = claimed->directory;
    *existed = path_exists(path_join(directory, TRIAL_FILE).text);
    if (*existed)
        return trial_open(directory, job, trial);
    /* trainrun is on a host with other disks. */
    return trial_create(directory, claimed->id, claimed->name, wanted->experiment, job, false,
                        trial);
}

path_t experiment_directory(const settings_t *settings, const char *experiment)
{
    char safe[NAME_BYTES_IN_PATH + 1];
    text_file_name(safe, sizeof safe, experiment);
    return path_join(settings_storage(settings).text, safe);
}

train_status_t trial_claim(claim_t *claim, trial_t **trial)
{
    const settings_t *settings = claim->settings;
    const char *experiment = settings->experiment ? settings->experiment
                             : claim->claimed     ? claim->claimed->experiment
                                                  : path_base_name(claim->program);
    wanted_t wanted = {experiment, settings->trial, experiment_directory(settings, experiment)};
    if (!utf8_is_valid(wanted.experiment_dir.text, strlen(wanted.experiment_dir.text)))
        return FAIL(TRAIN_ERR_SETTING, "the storage path %s is not valid UTF-8",
                    settings_storage(settings).text);

    bool was_claimed;
    TRY(check_claimed(claim, &wanted, &was_claimed));
    if (was_claimed && is_first_to_join(claim->claimed))
        return join_claimed(&wanted, claim->claimed, claim->job, trial, &claim->existed);

    found_t found = {0};
    if (settings->resume_from && !was_claimed)
        TRY(trial_find_named(settings, &found.directory));
    else if ((settings->resume || settings->resume_same) && !was_claimed)
        TRY(find_to_resume(claim, &wanted, &found));
    bool differs = settings->resume_same && *found.comparison.contradiction.text;
    if ((claim->existed = *found.directory.text && !differs))
        return trial_open(found.directory.text, claim->job, trial);
    if (differs)
        claim->why_new =
            path_format("no trial matches, so this is a new one. The nearest is %s, but %s",
                        found.directory.text, found.comparison.contradiction.text);
    else if (settings->resume || settings->resume_same)
        claim->why_new = path_format("there is no trial to resume; starting a new one");
    return create_new(&wanted, claim->job, trial);
}

trial_address_t trial_address(const trial_t *trial)
{
    return (trial_address_t){NULL, trial->directory, trial->record.id, trial->record.name,
                             trial->record.experiment};
}
