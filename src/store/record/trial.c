#include "store/record/trial.h"

#include "base/random.h"
#include "config/params.h"
#include "config/recorded.h"
#include "site/scheduler.h"
#include "store/file_names.h"
#include "store/record/attempts.h"
#include "store/record/program_sum.h"

enum {
    RESERVE_BYTES = 16 << 10,
    RESERVE_BYTES_PER_RANK = 512
};

hex_id_t hex_id_random(void)
{
    hex_id_t id;
    snprintf(id.text, sizeof id.text, "%08" PRIx32, (uint32_t)random_seed());
    return id;
}

static train_status_t take_directory(const char *directory, const char *job, trial_t **out)
{
    trial_t *trial = *out = memory_zeroed(1, sizeof *trial);
    if (!trial || !(trial->directory = string_copy(directory)))
        return FAIL_MEMORY();
    return lock_acquire(directory, job, &trial->lock);
}

static train_status_t hand_over(train_status_t status, trial_t *trial, trial_t **out)
{
    if (status == TRAIN_OK)
        *out = trial;
    else
        trial_close(trial);
    return status;
}

train_status_t trial_create(const char *directory, const char *id, const char *name,
                            const char *experiment, const char *job, trial_t **out)
{
    TRY(directory_create(directory, true));
    trial_t *trial;
    train_status_t status = take_directory(directory, job, &trial);
    if (status == TRAIN_OK) {
        json_auto_t *fresh =
            json_pack("{si ss so so ss sf s{} s[]}", "format", TRIAL_FORMAT, "id", id, "name",
                      json_text(name), "experiment", json_text(experiment), "status", "running",
                      "created", clock_seconds(CLOCK_REALTIME), "metadata", "ranks");
        status = fresh ? schema_read(&record_schema, &trial->record, fresh) : FAIL_MEMORY();
    }
    return hand_over(status, trial, out);
}

train_status_t trial_open(const char *directory, const char *job, trial_t **out)
{
    trial_t *trial;
    train_status_t status = take_directory(directory, job, &trial);
    if (status == TRAIN_OK)
        status = record_load(directory, &trial->record);
    return hand_over(status, trial, out);
}

train_status_t trial_set_ranks(trial_t *trial, json_t *ranks)
{
    path_t path = path_join(trial->directory, RANKS_FILE);
    size_t count = json_array_size(ranks);
    TRY(count > MOST_RANKS_IN_RECORD ? json_store(path.text, ranks, false)
                                     : path_remove(path.text));
    trial->record.world_size = (int)count;
    TRY(json_assign(&trial->record.ranks, json_array()));
    for (size_t rank = 0; rank < MIN(count, (size_t)MOST_RANKS_IN_RECORD); rank++)
        if (json_array_append(trial->record.ranks, json_array_get(ranks, rank)))
            return FAIL_MEMORY();
    return TRAIN_OK;
}

static void reserve_space(const trial_t *trial)
{
    size_t ranks = json_array_size(trial->record.ranks);
    if (file_make_own(path_join(trial->directory, RESERVE_FILE).text, false) != TRAIN_OK)
        return;
    int descriptor =
        open(path_join(trial->directory, RESERVE_FILE).text, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (descriptor >= 0) {
        posix_fallocate(descriptor, 0, (off_t)(RESERVE_BYTES + RESERVE_BYTES_PER_RANK * ranks));
        close(descriptor);
    }
}

train_status_t trial_check_held(const trial_t *trial)
{
    if (lock_was_lost(trial->lock))
        return FAIL(TRAIN_ERR_BUSY, "%s %s", trial->directory, lock_describe_loss(trial->lock));
    return TRAIN_OK;
}

/* trainrun stores one of these files while the job starts, by when the record is rank 0's to write.
 */
static train_status_t find_git_diff(trial_t *trial)
{
    attempt_record_t *attempt = record_last_attempt(&trial->record);
    if (!attempt || !attempt->id || !attempt->git_commit || attempt->git_diff || attempt->git_clean)
        return TRAIN_OK;
    path_t name = path_format(GIT_DIFF_FORMAT, attempt->id);
    if (path_exists(path_join(trial->directory, name.text).text))
        return string_assign(&attempt->git_diff, name.text);
    attempt->git_clean =
        path_exists(path_format("%s/" GIT_CLEAN_FORMAT, trial->directory, attempt->id).text);
    return TRAIN_OK;
}

train_status_t trial_save(trial_t *trial)
{
    TRY(trial_check_held(trial));
    TRY(find_git_diff(trial));
    path_t path = path_join(trial->directory, TRIAL_FILE);
    path_t reserve = path_join(trial->directory, RESERVE_FILE);
    trial->record.updated = clock_unix();
    TRY(goodput_update(&trial->record));
    json_auto_t *object = schema_to_json(&record_schema, &trial->record);
    train_status_t status = json_store(path.text, object, true);
    if (status == TRAIN_ERR_IO && (errno == ENOSPC || errno == EDQUOT) && unlink(reserve.text) == 0)
        status = json_store(path.text, object, true);
    if (trial->record.status == TRIAL_RUNNING)
        reserve_space(trial);
    else
        unlink(reserve.text);
    return status;
}

/* For the attempt that follows the first `count`. */
static json_t *compose_settings(const trial_record_t *record, size_t count,
                                const settings_t *settings)
{
    const attempt_record_t *own = attempts_own(record, count);
    return recorded_settings_make(settings, own              ? own->settings
                                            : record->parent ? record->parent->settings
                                                             : NULL);
}

train_status_t trial_compose_settings(trial_t *trial, const char *attempt_id,
                                      const settings_t *settings, json_t **composed)
{
    trial_record_t *record = &trial->record;
    const attempt_record_t *last = record_last_attempt(record);
    bool has_begun = last && text_equals(last->id, attempt_id);
    TRY(has_begun ? TRAIN_OK : attempts_complete(record, trial->directory));
    TRY(json_assign(composed,
                    compose_settings(record, record->attempts.count - has_begun, settings)));
    if (!settings->metadata && secrets_were_hidden_in(record->metadata))
        return FAIL(
            TRAIN_ERR_SETTING,
            "the trial's metadata had a secret, which was not recorded. Give --metadata again");
    return recorded_settings_check_given(*composed);
}

train_status_t trial_record_settings(trial_t *trial, const settings_t *settings)
{
    trial_record_t *record = &trial->record;
    attempt_record_t *attempt = record_last_attempt(record);
    const attempt_record_t *own = attempts_own(record, record->attempts.count - 1);
    AUTO(settings_clear) settings_t in_force = {0};
    json_auto_t *composed = compose_settings(record, record->attempts.count - 1, settings);
    attempt->has_own_inputs = settings->has_own_inputs || (own && own->has_own_inputs);
    TRY(json_assign(&attempt->settings, secrets_hidden_copy(composed)));
    TRY(settings_take_recorded_params(&in_force, attempt->settings));
    TRY(json_assign(&record->given_params, settings_given_params(&in_force)));

    TRY(json_assign(&attempt->params,
                    own && own->params ? json_deep_copy(own->params) : json_object()));
    json_auto_t *given = params_given_like(&in_force, attempt->params);
    return json_object_update(attempt->params, given) ? FAIL_MEMORY() : TRAIN_OK;
}

static train_status_t describe_job(trial_record_t *record)
{
    batch_job_t job = scheduler_job();
    /* A task's trial stays that task's, when something else goes on with it for a while. */
    TRY(*job.array_index ? string_assign(&record->array_index, job.array_index) : TRAIN_OK);
    TRY(string_assign(&record->job_id, *job.id ? job.id : NULL));
    return string_assign(&record->slurm_job_id, scheduler_job_id());
}

static train_status_t describe_launch(trial_record_t *record, char *const *command)
{
    path_t commit = git_commit();
    strings_free(&record->command);
    schema_destroy(&versions_schema, record->versions);
    if (!(record->versions = schema_create(&versions_schema, NULL)))
        return FAIL_MEMORY();
    TRY(secrets_hidden_command(command, &record->command));
    TRY(secrets_hidden_command(command, &record_last_attempt(record)->command));
    program_sum_t sum = program_sum_of(command, ".");
    TRY(string_assign(&record_last_attempt(record)->program_crc32c, *sum.text ? sum.text : NULL));
    TRY(string_assign(&record->versions->libtrain, TRAIN_VERSION));
    TRY(string_assign(&record->working_dir, path_absolute(".").text));
    TRY(string_assign(&record_last_attempt(record)->working_dir, record->working_dir));
    TRY(string_assign(&record->git_commit, *commit.text ? commit.text : NULL));
    TRY(string_assign(&record_last_attempt(record)->git_commit, record->git_commit));
    return describe_job(record);
}

train_status_t trial_begin_attempt(trial_t *trial, const char *attempt_id,
                                   const settings_t *settings, char *const *command)
{
    trial_record_t *record = &trial->record;
    /* The program's options may add these to what trainrun knew. */
    if (settings->metadata)
        TRY(json_assign(&record->metadata, secrets_hidden_copy(settings->metadata)));
    attempt_record_t *attempt = record_last_attempt(record);
    if (attempt && text_equals(attempt->id, attempt_id))
        return TRAIN_OK;
    if (attempt && attempt->status == TRIAL_RUNNING)
        attempt->status = TRIAL_DEAD;
    TRY(find_git_diff(trial));
    TRY(attempts_complete(record, trial->directory));

    if (!ARRAY_RESERVE(record->attempts.all, record->attempts.capacity, record->attempts.count + 1))
        return FAIL_MEMORY();
    attempt = &record->attempts.all[record->attempts.count++];
    schema_read(&attempt_schema, attempt, NULL);
    attempt->started = clock_unix();
    record->status = attempt->status = TRIAL_RUNNING;
    record->ended = NAN;
    failure_destroy(record->failure);
    record->failure = NULL;
    TRY(string_assign(&attempt->id, attempt_id));
    if (record->lock_id && !text_equals(record->lock_id, lock_job(trial->lock)))
        directory_remove_prefixed(trial->directory, OUSTED_PREFIX);
    TRY(string_assign(&record->lock_id, lock_job(trial->lock)));
    TRY(trial_record_settings(trial, settings));
    return describe_launch(record, command);
}

static bool replace_failure(failure_t **kept, const failure_t *failure)
{
    failure_destroy(*kept);
    return (*kept = failure_copy_to_store(failure)) || !failure;
}

train_status_t trial_end_attempt(trial_t *trial, trial_status_t status, const failure_t *failure)
{
    trial_record_t *record = &trial->record;
    attempt_record_t *attempt = record_last_attempt(record);
    record->status = status;
    record->ended = clock_unix();
    if (attempt) {
        attempt->status = status;
        attempt->ended = record->ended;
    }
    if (!replace_failure(&record->failure, failure)
        || (attempt && !replace_failure(&attempt->failure, failure)))
        return FAIL_MEMORY();
    /* The attempts keep the history; this file would only mislead. */
    if (!failure)
        unlink(path_join(trial->directory, ERROR_FILE).text);
    return trial_save(trial);
}

/* Only working files, the parameters, and files and folders that are still empty. */
static bool holds_nothing(const char *directory)
{
    strings_auto_t names = {0};
    bool is_empty = directory_list(directory, "", &names) == TRAIN_OK;
    for (size_t i = 0; is_empty && i < names.count; i++) {
        path_t path = path_join(directory, names.all[i]);
        struct stat facts;
        bool is_ours =
            text_starts_with(names.all[i], LOCK_PREFIX)
            || text_starts_with(names.all[i], SURVIVORS_PREFIX)
            || text_equals(names.all[i], RESERVE_FILE) || text_equals(names.all[i], PARAMS_FILE)
            || (*names.all[i] == '.' && text_equals(strrchr(names.all[i], '.'), ".partial"));
        is_empty = is_ours
                   || (lstat(path.text, &facts) == 0
                       && (S_ISDIR(facts.st_mode) ? holds_nothing(path.text) : !facts.st_size));
    }
    return is_empty;
}

bool trial_never_started(const char *directory)
{
    /* A working file of ours shows that it is no folder of the user's. */
    strings_auto_t names = {0};
    bool is_ours = directory_list(directory, "", &names) == TRAIN_OK && !names.count;
    for (size_t i = 0; i < names.count; i++)
        is_ours |= text_starts_with(names.all[i], LOCK_PREFIX)
                   || text_equals(names.all[i], RESERVE_FILE)
                   || text_starts_with(names.all[i], "." TRIAL_FILE);
    return is_ours && !path_exists(path_join(directory, TRIAL_FILE).text)
           && holds_nothing(directory);
}

void trial_close(trial_t *trial)
{
    if (!trial)
        return;
    lock_release(trial->lock);
    record_clear(&trial->record);
    free(trial->directory);
    free(trial);
}
