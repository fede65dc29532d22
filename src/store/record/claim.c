#include "site/scheduler.h"
#include "store/file_names.h"
#include "store/record/trial.h"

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

/* Leaves `newest` empty if there is none. */
static train_status_t find_newest(const wanted_t *wanted, path_t *newest)
{
    path_t prefix = wanted->name ? directory_prefix(wanted->name) : path_format("%s", "");
    strings_auto_t listing = {0};
    train_status_t status = TRAIN_OK;
    if (path_exists(wanted->experiment_dir.text))
        status = directory_list(wanted->experiment_dir.text, prefix.text, &listing);
    double latest = -1;
    for (size_t i = 0; status == TRAIN_OK && i < listing.count; i++) {
        path_t directory = path_join(wanted->experiment_dir.text, listing.all[i]);
        if ((wanted->name && strlen(listing.all[i]) != strlen(prefix.text) + ID_LENGTH)
            || !path_exists(path_join(directory.text, TRIAL_FILE).text))
            continue;
        /* One that cannot be read may be the one that is meant; starting afresh would hide that. */
        record_auto_t record = {0};
        status = record_load(directory.text, &record);
        if (status != TRAIN_OK)
            error_format("cannot tell which trial to resume: %s", train_last_error());
        if (is_wanted(wanted, &record) && record.created > latest) {
            latest = record.created;
            *newest = directory;
        }
    }
    return status;
}

/* The program's options may ask for another trial than the one that trainrun expected. */
static bool is_claimed(const wanted_t *wanted, const trial_address_t *claimed)
{
    return claimed && text_equals(path_parent(claimed->directory).text, wanted->experiment_dir.text)
           && (!wanted->name || text_equals(wanted->name, claimed->name));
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

train_status_t trial_claim(const settings_t *settings, const trial_address_t *claimed,
                           const char *program, const char *job, trial_t **trial, bool *existed)
{
    const char *experiment = settings->experiment ? settings->experiment
                             : claimed            ? claimed->experiment
                                                  : path_base_name(program);
    wanted_t wanted = {experiment, settings->trial, experiment_directory(settings, experiment)};
    if (!utf8_is_valid(wanted.experiment_dir.text, strlen(wanted.experiment_dir.text)))
        return FAIL(TRAIN_ERR_SETTING, "the storage path %s is not valid UTF-8",
                    settings_storage(settings).text);
    bool was_claimed = is_claimed(&wanted, claimed);
    if (was_claimed && is_first_to_join(claimed))
        return join_claimed(&wanted, claimed, job, trial, existed);

    path_t newest = {""};
    if (settings->resume && !was_claimed)
        TRY(find_newest(&wanted, &newest));
    *existed = newest.text[0] != '\0';
    return *existed ? trial_open(newest.text, job, trial) : create_new(&wanted, job, trial);
}

trial_address_t trial_address(const trial_t *trial)
{
    return (trial_address_t){NULL, trial->directory, trial->record.id, trial->record.name,
                             trial->record.experiment};
}
