#include "cli/sync/trial_sync.h"

#include "base/random.h"
#include "cli/sync/description.h"
#include "cli/sync/sweep_run.h"
#include "cli/sync/turn.h"
#include "store/choice/lookup.h"
#include "store/file_names.h"
#include "store/record/annotations.h"
#include "tools/memory.h"

/* A few seconds' worth. */
enum {
    MOST_POINTS_RESENT_IN_A_HURRY = 20000
};

static bool has_ended(const trial_sync_t *sync)
{
    return sync->trial->status != TRIAL_RUNNING;
}

/* Opening a file makes NFS ask its server. */
static uint64_t stamp_files(const char *directory)
{
    static const char *const names[] = {TRIAL_FILE, PARAMS_FILE, RESULTS_FILE, ANNOTATIONS_FILE};
    uint64_t stamp = 0;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct stat facts = {0};
        int file = open(path_join(directory, names[i]).text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (file >= 0) {
            fstat(file, &facts);
            close(file);
        }
        const uint64_t words[] = {facts.st_ino, (uint64_t)facts.st_size,
                                  (uint64_t)facts.st_mtim.tv_sec, (uint64_t)facts.st_mtim.tv_nsec};
        for (size_t k = 0; k < COUNT_OF(words); k++) {
            stamp ^= words[k];
            stamp = random_next(&stamp);
        }
    }
    return stamp;
}

static void close_ledger(trial_sync_t *sync)
{
    curves_close(sync->curves);
    sync->curves = NULL;
    ledger_clear(&sync->ledger);
}

/* A copy that was made earlier must not undo what has been sent from the original since. */
static train_status_t refuse_older_copy(const trial_sync_t *sync)
{
    const char *source = json_get_text(sync->run.tags, DIRECTORY_TAG, sync->directory);
    int64_t own = (int64_t)sync->trial->record.attempts.count,
            theirs = reply_int(sync->run.tags, ATTEMPTS_TAG);
    if (text_equals(source, sync->directory) || own > theirs
        || (own == theirs && !sync->ledger.unknown))
        return TRAIN_OK;
    return FAIL(TRAIN_ERR_ARGUMENT,
                "its run was sent from %s, which was ahead of this copy, so it is left as it is. "
                "To give the copy a run of its own, rename its folder",
                source);
}

static train_status_t replace_if_wrong(trial_sync_t *sync, const destination_t *destination,
                                       const run_identity_t *identity)
{
    const ledger_t *ledger = &sync->ledger;
    uint64_t wrong = ledger->unknown ? ledger->unknown : has_ended(sync) ? ledger->altered : 0;
    if (!wrong)
        return TRAIN_OK;
    const char *name = path_base_name(sync->directory);
    if (!ledger->unknown && destination->must_end_soon
        && ledger->count > MOST_POINTS_RESENT_IN_A_HURRY) {
        say("%s: late values have changed %" PRIu64 " of the points in MLflow; trainctl sync "
            "will put that right",
            name, wrong);
        return TRAIN_OK;
    }
    say("%s: %" PRIu64 " of its points in MLflow %s, so a new run replaces %s", name, wrong,
        ledger->unknown ? "have been set aside" : "have been changed by late values", sync->run.id);
    ledger_clear(&sync->ledger);
    sync->sent = 0;
    return run_replace(destination->server, identity, &sync->run);
}

static train_status_t open_ledger(trial_sync_t *sync, const destination_t *destination)
{
    const train_trial_t *trial = sync->trial;
    const char *folder = path_base_name(sync->directory);
    path_t key = path_format("%s/%s", trial->info.id, folder), sweep = sweep_directory_of(trial);
    if (*sweep.text) {
        run_auto_t parent = {0};
        TRY(sweep_run_open(destination, sweep.text, trial->info.experiment, &parent));
        TRY(string_assign(&sync->parent_id, parent.id));
    }
    run_identity_t identity = {destination_experiment(destination, trial->info.experiment),
                               trial_is_copy(sync->directory, &trial->record) ? folder
                                                                              : trial->info.name,
                               key.text, trial->info.created, destination->experiment_id};
    TRY(run_open(destination->server, &identity, &sync->run));
    TRY(ledger_open(&sync->ledger, destination->server, &sync->run, sync->directory, &trial->record,
                    &sync->curves));
    TRY(refuse_older_copy(sync));
    if (curves_damaged(sync->curves) && !sync->has_warned_of_lines)
        say("%s: skipping %" PRIu64 " damaged line%s of " RESULTS_FILE, folder,
            curves_damaged(sync->curves), curves_damaged(sync->curves) == 1 ? "" : "s");
    sync->has_warned_of_lines |= curves_damaged(sync->curves) > 0;
    return replace_if_wrong(sync, destination, &identity);
}

/* While a trial only grows, we read on from where we were. Its end gets a whole comparison, which
 * finds what late lines have changed. */
static train_status_t catch_up(trial_sync_t *sync, const destination_t *destination)
{
    if (sync->curves && !has_ended(sync) && curves_check_place(sync->curves) == TRAIN_OK) {
        TRY(run_refresh(destination->server, &sync->run));
        if (sync->run.id && ledger_is_current(&sync->ledger, &sync->run, sync->curves))
            return curves_extend(sync->curves);
    }
    return open_ledger(sync, destination);
}

/* While annotations.json cannot be read, the run keeps what it had from there. */
static json_t *own_tags(trial_sync_t *sync)
{
    json_auto_t *annotations = NULL;
    bool is_read = annotations_read(sync->directory, &annotations) == TRAIN_OK;
    if (!is_read && !sync->has_warned_of_annotations)
        say("%s; its tags and notes are not sent", train_last_error());
    sync->has_warned_of_annotations = !is_read;
    json_t *tags = describe_tags(sync->trial, annotations);
    FOR_EACH_MEMBER (sync->run.tags, key, value)
        if (!is_read && (text_starts_with(key, OWN_TAG "tag") || text_equals(key, NOTES_TAG)))
            json_object_set(tags, key, value);
    return tags;
}

static train_status_t send_description(trial_sync_t *sync, server_t *server)
{
    json_auto_t *tags = own_tags(sync), *params = describe_params(sync->trial),
                *renamed = curves_renamed(sync->curves);
    if (sync->parent_id)
        json_object_set_new(tags, "mlflow.parentRunId", json_text(sync->parent_id));
    if (json_object_size(renamed)) {
        AUTO_FREE char *text = or_die(json_to_text(renamed));
        describe_text(tags, OWN_TAG "renamed", text);
    }
    /* Reading a parameter may change its form, as from 1 to true, and a program reads them first.
     */
    if (sync->had_rows || has_ended(sync))
        TRY(run_add_params(server, &sync->run, params, tags));
    return run_match_tags(server, &sync->run, tags);
}

/* The record is read before the rows, and an end is told after them. So a run that shows as ended
 * has all its points. */
static train_status_t send_all(trial_sync_t *sync, const destination_t *destination, bool is_last)
{
    server_t *server = destination->server;
    const char *status = describe_status(sync->trial->status);
    TRY(catch_up(sync, destination));
    TRY(send_description(sync, server));
    if (!has_ended(sync))
        TRY(run_set_status(server, &sync->run, status, 0));
    TRY(ledger_send(&sync->ledger, server, &sync->run, sync->curves, &sync->trial->record,
                    is_last || has_ended(sync), &sync->sent));
    return run_set_status(server, &sync->run, status, describe_end(sync->trial));
}

train_status_t trial_sync_update(trial_sync_t *sync, const destination_t *destination, bool is_last,
                                 bool *changed)
{
    turn_auto_t turn = -1;
    train_trial_t *trial;
    uint64_t stamp = stamp_files(sync->directory);
    *changed = false;
    if (stamp == sync->stamp && has_ended(sync))
        return TRAIN_OK;
    struct stat results;
    sync->had_rows =
        stat(path_join(sync->directory, RESULTS_FILE).text, &results) == 0 && results.st_size;
    TRY(train_trial_open(sync->directory, &trial));
    bool is_same = stamp == sync->stamp && trial->status == sync->trial->status;
    train_trial_close(sync->trial);
    sync->trial = trial;
    if (is_same && !is_last)
        return TRAIN_OK;
    sync->stamp = 0;
    if (!destination->ignores_turns)
        TRY(turn_take(sync->directory, &turn));
    train_status_t status = send_all(sync, destination, is_last);
    if (status != TRAIN_OK || has_ended(sync))
        close_ledger(sync);
    TRY(status);
    sync->stamp = stamp;
    *changed = true;
    return TRAIN_OK;
}

void trial_sync_free(trial_sync_t *sync)
{
    close_ledger(sync);
    run_clear(&sync->run);
    train_trial_close(sync->trial);
    free(sync->parent_id);
    free(sync->directory);
}
