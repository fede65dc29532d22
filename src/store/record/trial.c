#include "store/record/trial.h"

#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/random.h"
#include "base/text.h"
#include "config/settings.h"
#include "platform/git.h"
#include "store/file_names.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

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

train_status_t trial_load_record(const char *directory, json_t **record)
{
    path_t path = path_join(directory, TRIAL_FILE);
    json_t *loaded;
    TRY(json_load_object(path.text, &loaded));
    int64_t format = json_get_int(loaded, "format", 0);
    bool whole = json_get_text(loaded, "id", NULL) && json_get_text(loaded, "name", NULL)
                 && json_get_text(loaded, "status", NULL);
    if (format == TRIAL_FORMAT && whole) {
        *record = loaded;
        return TRAIN_OK;
    }
    json_decref(loaded);
    if (format > TRIAL_FORMAT)
        return FAIL(TRAIN_ERR_FORMAT,
                    "%s has format %" PRId64 ", which needs a later libtrain than " TRAIN_VERSION,
                    path.text, format);
    return FAIL(TRAIN_ERR_FORMAT, "%s lacks the format, id, name or status of a trial", path.text);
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
                            const char *experiment, const char *job, bool exclusive, trial_t **out)
{
    TRY(directory_create(directory, exclusive));
    trial_t *trial;
    train_status_t status = take_directory(directory, job, &trial);
    if (status == TRAIN_OK) {
        trial->record =
            json_pack("{si ss so so ss sf si sn si s{} s[] s[]}", "format", TRIAL_FORMAT, "id", id,
                      "name", json_text(name), "experiment", json_text(experiment), "status",
                      "running", "created", clock_seconds(CLOCK_REALTIME), "world_size", 0,
                      "failure", "dropped", 0, "metadata", "attempts", "ranks");
        status = trial->record ? TRAIN_OK : FAIL_MEMORY();
    }
    return hand_over(status, trial, out);
}

train_status_t trial_open(const char *directory, const char *job, trial_t **out)
{
    trial_t *trial;
    train_status_t status = take_directory(directory, job, &trial);
    if (status == TRAIN_OK)
        status = trial_load_record(directory, &trial->record);
    return hand_over(status, trial, out);
}

train_status_t trial_set(trial_t *trial, const char *key, json_t *value)
{
    return json_object_set_new(trial->record, key, value) == 0 ? TRAIN_OK : FAIL_MEMORY();
}

train_status_t trial_set_ranks(trial_t *trial, json_t *ranks)
{
    path_t path = path_join(trial->directory, RANKS_FILE);
    size_t count = json_array_size(ranks);
    TRY(count > MOST_RANKS_IN_RECORD ? json_store(path.text, ranks, false)
                                     : path_remove(path.text));
    TRY(trial_set(trial, "world_size", json_integer((json_int_t)count)));
    TRY(trial_set(trial, "ranks", json_array()));
    for (size_t rank = 0; rank < MIN(count, (size_t)MOST_RANKS_IN_RECORD); rank++)
        if (json_array_append(json_object_get(trial->record, "ranks"), json_array_get(ranks, rank)))
            return FAIL_MEMORY();
    return TRAIN_OK;
}

static void reserve_space(const trial_t *trial)
{
    size_t ranks = json_array_size(json_object_get(trial->record, "ranks"));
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
        return FAIL(TRAIN_ERR_BUSY, "%s was removed, or taken over by another job",
                    trial->directory);
    return TRAIN_OK;
}

train_status_t trial_save(trial_t *trial)
{
    TRY(trial_check_held(trial));
    path_t path = path_join(trial->directory, TRIAL_FILE);
    path_t reserve = path_join(trial->directory, RESERVE_FILE);
    TRY(trial_set(trial, "updated", json_real(clock_unix())));
    train_status_t status = json_store(path.text, trial->record, true);
    if (status == TRAIN_ERR_IO && (errno == ENOSPC || errno == EDQUOT) && unlink(reserve.text) == 0)
        status = json_store(path.text, trial->record, true);
    if (text_equals(json_get_text(trial->record, "status", ""), "running"))
        reserve_space(trial);
    else
        unlink(reserve.text);
    return status;
}

json_t *trial_attempt(const json_t *record)
{
    const json_t *attempts = json_object_get(record, "attempts");
    return json_array_get(attempts, json_array_size(attempts) - 1);
}

train_status_t trial_begin_attempt(trial_t *trial, const char *attempt_id, const json_t *settings,
                                   json_t *command)
{
    /* The program's options may add these to what trainrun knew. */
    const json_t *metadata = json_object_get(settings, "metadata");
    if (metadata)
        TRY(trial_set(trial, "metadata", json_deep_copy(metadata)));
    json_t *previous = trial_attempt(trial->record);
    if (text_equals(json_get_text(previous, "id", NULL), attempt_id))
        return TRAIN_OK;
    if (text_equals(json_get_text(previous, "status", NULL), "running"))
        json_object_set_new(previous, "status", json_string("dead"));

    json_t *changes = json_pack(
        "{ss sn sn sO so so so so s{ss}}", "status", "running", "failure", "ended", "command",
        command, "given_params", settings_given_params(settings), "working_dir",
        json_text(path_absolute(".").text), "git_commit", git_commit(), "slurm_job_id",
        json_text(getenv("SLURM_JOB_ID")), "versions", "libtrain", TRAIN_VERSION);
    json_t *attempt =
        json_pack("{ss sf ss}", "id", attempt_id, "started", clock_unix(), "status", "running");
    int failed = json_object_update(trial->record, changes)
                 | json_array_append_new(json_object_get(trial->record, "attempts"), attempt);
    json_decref(changes);
    return failed ? FAIL_MEMORY() : TRAIN_OK;
}

train_status_t trial_end_attempt(trial_t *trial, const char *status, json_t *failure)
{
    json_t *changes =
        json_pack("{ss sO? sf}", "status", status, "failure", failure, "ended", clock_unix());
    int failed = json_object_update(trial->record, changes);
    json_object_update(trial_attempt(trial->record), changes);
    json_decref(changes);
    if (failed)
        return FAIL_MEMORY();
    /* The attempts keep the history; this file would only mislead. */
    if (!failure)
        unlink(path_join(trial->directory, ERROR_FILE).text);
    return trial_save(trial);
}

void trial_close(trial_t *trial)
{
    if (!trial)
        return;
    lock_release(trial->lock);
    json_decref(trial->record);
    free(trial->directory);
    free(trial);
}

const char *trial_status_after(int stop_reason)
{
    if (stop_reason == TRAIN_STOP_NONE || stop_reason == TRAIN_STOP_COMPLETE)
        return "finished";
    return stop_reason == TRAIN_STOP_SWEEP || stop_reason == TRAIN_STOP_REQUEST ? "stopped"
                                                                                : "preempted";
}
