#include "store/choice/claim.h"

#include "store/choice/address.h"
#include "store/choice/match.h"
#include "store/file_names.h"
#include "store/record/attempts.h"

/* A network file system may take a moment to show what another host has just made. */
#define APPEARS_WITHIN_S 3.0
#define POLL_S 0.1

enum {
    CREATE_TRIES = 8
};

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
                                       trial_folder_prefix(name).text, id.text);
        status = trial_create(directory.text, id.text, name, wanted->experiment, job, trial);
    } while (status == TRAIN_ERR_IO && errno == EEXIST && ++tries < CREATE_TRIES);
    return status;
}

/* Its host may lack the mount, and have nothing at that path, or an old copy. */
static train_status_t prove_visible(const claim_t *claim)
{
    const char *directory = claim->launch->claimed->directory;
    for (double deadline = clock_now() + APPEARS_WITHIN_S;
         !lock_is_held_by(directory, claim->job)
         || !path_exists(path_join(directory, TRIAL_FILE).text);
         clock_sleep(POLL_S))
        if (clock_now() > deadline)
            return FAIL(TRAIN_ERR_IO,
                        "%s does not see the trial that trainrun holds, %s. Mount that storage "
                        "there, or give a --storage that the hosts share",
                        host_name().text, directory);
    return TRAIN_OK;
}

/* The program's options may ask for another trial than the one that trainrun expected: by their
 * names, or by parameters that trainrun could not see. */
static train_status_t check_claimed(const claim_t *claim, const wanted_t *wanted, bool *is_right)
{
    const settings_t *settings = claim->settings;
    const trial_address_t *claimed = claim->launch->claimed;
    *is_right =
        claimed
        && (settings->resume_from
            || (text_equals(path_parent(claimed->directory).text, wanted->experiment_dir.text)
                && (!wanted->name || text_equals(wanted->name, claimed->name))));
    bool has_own_storage = settings->storage && !json_object_get(claim->launch->source, "storage");
    TRY(*is_right || (claimed && !has_own_storage) ? prove_visible(claim) : TRAIN_OK);
    if (!*is_right || !settings->resume_same || settings->resume_from)
        return TRAIN_OK;
    record_auto_t record = {0};
    comparison_t comparison = {0};
    TRY(record_load(claimed->directory, &record));
    const attempt_record_t *own = attempts_own(&record, MAX(record.attempts.count, 1) - 1);
    if (own && own->first_step >= 0)
        TRY(attempts_compare(&record, own, settings, NULL, &comparison));
    *is_right = !*comparison.contradiction.text;
    return TRAIN_OK;
}

/* A program may split its ranks into several trials. The others get directories of their own. */
static bool is_first_to_join(const trial_address_t *claimed)
{
    path_t marker = path_join(claimed->directory, JOINED_FILE);
    return file_store(marker.text, O_EXCL, "", 0, false) == TRAIN_OK || errno != EEXIST;
}

/* Leaves *trial NULL if there is to be a new one. */
static train_status_t open_existing(claim_t *claim, const wanted_t *wanted, trial_t **trial)
{
    const settings_t *settings = claim->settings;
    bool was_claimed;
    TRY(check_claimed(claim, wanted, &was_claimed));
    if (was_claimed)
        return is_first_to_join(claim->launch->claimed)
                   ? trial_open(claim->launch->claimed->directory, claim->job, trial)
                   : TRAIN_OK;
    if (settings->resume_from) {
        path_t directory;
        TRY(trial_find_named(settings, &directory));
        return trial_open(directory.text, claim->job, trial);
    }
    return settings->resume || settings->resume_same
               ? match_open(wanted, claim->job, trial, &claim->notes)
               : TRAIN_OK;
}

train_status_t trial_claim(claim_t *claim, trial_t **trial)
{
    const settings_t *settings = claim->settings;
    const char *experiment = settings->experiment     ? settings->experiment
                             : claim->launch->claimed ? claim->launch->claimed->experiment
                                                      : path_base_name(claim->program);
    wanted_t wanted = {settings,
                       claim->command,
                       experiment,
                       settings->trial,
                       experiment_directory(settings, experiment),
                       &claim->launch->requeued_jobs};
    if (!utf8_is_valid(wanted.experiment_dir.text, strlen(wanted.experiment_dir.text)))
        return FAIL(TRAIN_ERR_SETTING, "the storage path %s is not valid UTF-8",
                    settings_storage(settings).text);

    trial_t *opened = NULL;
    TRY(open_existing(claim, &wanted, &opened));
    claim->existed = opened;
    train_status_t status = opened ? parent_find_for(opened, settings, &claim->parent)
                                   : parent_find(settings, &claim->parent);
    const char *source = settings->init_from ? settings->init_from : settings->from_checkpoint;
    if (status == TRAIN_ERR_SETTING && claim->leaves_parent && strchr(source, '/')
        && !path_exists(path_absolute(source).text) && !address_find_selector(source))
        status = TRAIN_OK;
    if (status != TRAIN_OK) {
        trial_close(opened);
        return status;
    }
    *trial = opened;
    return opened ? TRAIN_OK : create_new(&wanted, claim->job, trial);
}

void claim_free(claim_t *claim)
{
    strings_free(&claim->notes);
    parent_release(&claim->parent);
}

trial_address_t trial_address(const trial_t *trial)
{
    return (trial_address_t){NULL, trial->directory, trial->record.id, trial->record.name,
                             trial->record.experiment};
}
