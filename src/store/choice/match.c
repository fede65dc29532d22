#include "store/choice/match.h"

#include "site/scheduler.h"
#include "store/choice/lookup.h"
#include "store/file_names.h"
#include "store/record/attempts.h"
#include "store/record/program_sum.h"

#define LETS_GO_WITHIN_S 600.0
#define LOOK_AGAIN_S 0.5

/* What keeps a trial from being continued. */
typedef enum obstacle {
    OBSTACLE_NONE,
    OBSTACLE_DIFFERS,
    OBSTACLE_PROJECT,
    OBSTACLE_INDEX,
    OBSTACLE_JOB, /* --resume changes only the job's own */
    OBSTACLE_REQUEUED,
    OBSTACLE_RUNNING,
    OBSTACLE_COUNT
} obstacle_t;

typedef struct candidate {
    char *directory; /* NULL if there is none */
    char *note;      /* on its obstacle */
    int likeness;
    double created;
    bool is_of_other_job;
    size_t count; /* of all with that obstacle */
} candidate_t;

typedef struct search {
    const wanted_t *wanted;
    batch_job_t job;
    path_t working_dir;
    program_sum_t program;
    const strings_t *running; /* a set of those that have proved to be held */
    candidate_t best[OBSTACLE_COUNT];
} search_t;

static void search_free(search_t *search)
{
    for (size_t i = 0; i < OBSTACLE_COUNT; i++) {
        free(search->best[i].directory);
        free(search->best[i].note);
    }
}

/* Up to release 0.2.0, only Slurm's jobs were recorded. */
static const char *job_of(const trial_record_t *record)
{
    return record->job_id ? record->job_id : record->slurm_job_id;
}

static bool is_requeued(const search_t *search, const trial_record_t *record)
{
    const strings_t *jobs = search->wanted->requeued_jobs;
    for (size_t i = 0; jobs && i < jobs->count; i++)
        if (text_equals(jobs->all[i], job_of(record)))
            return !trial_status_is_success(record->status);
    return false;
}

static obstacle_t obstacle_of(const search_t *search, const candidate_t *candidate,
                              const trial_record_t *record, const attempt_record_t *own,
                              const comparison_t *comparison)
{
    bool wants_same = search->wanted->settings->resume_same,
         differs = *comparison->contradiction.text;
    if (differs && wants_same)
        return OBSTACLE_DIFFERS;
    if ((wants_same || !search->wanted->name)
        && !text_equals(own->working_dir, search->working_dir.text)
        && attempts_ran_other_program(own, search->program.text))
        return OBSTACLE_PROJECT;
    if (!candidate->is_of_other_job)
        return OBSTACLE_NONE;
    if (!wants_same && (differs || comparison->omits_params || comparison->adds_params))
        return OBSTACLE_JOB;
    if (*search->job.array_index && !text_equals(record->array_index, search->job.array_index))
        return OBSTACLE_INDEX;
    return is_requeued(search, record)                              ? OBSTACLE_REQUEUED
           : strings_contain(search->running, candidate->directory) ? OBSTACLE_RUNNING
                                                                    : OBSTACLE_NONE;
}

static char *describe(obstacle_t obstacle, const char *directory, const trial_record_t *record,
                      const attempt_record_t *own, const comparison_t *comparison)
{
    buffer_auto_t name = {0};
    buffer_append_command(&name, (char *[]){record->name, NULL});
    const char *job = job_of(record) ? job_of(record) : "";
    switch (obstacle) {
    case OBSTACLE_DIFFERS:
        return string_format("no trial matches, so this is a new one. The nearest is %s, but %s. "
                             "To go on with it all the same, give --resume-from %s",
                             directory, comparison->contradiction.text, record->id);
    case OBSTACLE_PROJECT:
        return string_format("%s is not continued: it ran in %s, and its program or script had "
                             "other contents. To go on with it, give --resume-from %s",
                             directory, own->working_dir, record->id);
    case OBSTACLE_INDEX:
        return string_format("%s matches, and is %s, but is of %s%s. For an array whose tasks go "
                             "on with that one trial, give --trial %s",
                             directory, record_status_name(record),
                             record->array_index ? "array index " : "no array",
                             record->array_index ? record->array_index : "", buffer_text(&name));
    case OBSTACLE_JOB:
        return string_format("%s is not continued: it is not this job's, and %s. To go on with it, "
                             "give --resume-from %s",
                             directory,
                             *comparison->contradiction.text ? comparison->contradiction.text
                                                             : "it was given other parameters",
                             record->id);
    case OBSTACLE_REQUEUED:
        return string_format("%s matches, but job %s has been requeued, and will go on with it. To "
                             "take it from that job, give --resume-from %s",
                             directory, job, record->id);
    default:
        return string_format("%s matches, but %s%s is running it. To go on with it, start this job "
                             "after that one has ended",
                             directory, *job ? "job " : "another job", job);
    }
}

/* A match is best. Failing that, --resume takes the newest, and --resume-same names the nearest. A
 * script's plain command also matches the trials to which it gave parameters, but means its own. */
static int likeness_of(const search_t *search, const trial_record_t *record,
                       const comparison_t *comparison)
{
    bool wants_same = search->wanted->settings->resume_same;
    if (*comparison->contradiction.text)
        return wants_same && comparison->same_command;
    bool is_of_this_job = *search->job.id && text_equals(job_of(record), search->job.id);
    return 2 + 4 * (wants_same && !comparison->omits_params) + 2 * is_of_this_job
           + text_equals(record->array_index ? record->array_index : "", search->job.array_index);
}

static train_status_t consider(search_t *search, char *directory, trial_record_t *record)
{
    const wanted_t *wanted = search->wanted;
    const settings_t *settings = wanted->settings;
    /* --resume must not take the trial that is to be fine-tuned for the fine-tuning. */
    if (settings->init_from && !settings->resume_same
        && !origin_is_named(record->init_from, settings->init_from))
        return TRAIN_OK;
    TRY(attempts_complete(record, directory));
    const attempt_record_t none = {0}, *own = attempts_own(record, record->attempts.count);
    comparison_t comparison;
    own = own ? own : &none;
    TRY(attempts_compare(record, own, settings, wanted->command, &comparison));
    candidate_t found = {directory,
                         NULL,
                         likeness_of(search, record, &comparison),
                         record->created,
                         !wanted->name && *search->job.id
                             && !text_equals(job_of(record), search->job.id),
                         0};
    obstacle_t obstacle = obstacle_of(search, &found, record, own, &comparison);
    candidate_t *best = &search->best[obstacle];
    found.count = ++best->count;
    if (best->directory
        && (found.likeness != best->likeness ? found.likeness < best->likeness
                                             : found.created <= best->created))
        return TRAIN_OK;
    found.directory = string_copy(directory);
    found.note = obstacle ? describe(obstacle, directory, record, own, &comparison) : NULL;
    free(best->directory);
    free(best->note);
    *best = found;
    return found.directory && (found.note || !obstacle) ? TRAIN_OK : FAIL_MEMORY();
}

static train_status_t search_experiment(search_t *search)
{
    const wanted_t *wanted = search->wanted;
    path_t prefix = wanted->name ? trial_folder_prefix(wanted->name) : (path_t){""};
    strings_auto_t trials = {0};
    TRY(experiment_list_trials(wanted->experiment_dir.text, prefix.text, &trials));
    for (size_t i = 0; i < trials.count; i++) {
        record_auto_t record = {0};
        if (wanted->name
            && strlen(path_base_name(trials.all[i])) != strlen(prefix.text) + ID_LENGTH)
            continue;
        /* One that cannot be read may be the one that is meant; going on without it would hide
         * that. */
        train_status_t status = record_load(trials.all[i], &record);
        if (status != TRAIN_OK)
            return FAIL(status, "cannot tell which trial to resume: %s", train_last_error());
        if (text_equals(record.experiment, wanted->experiment)
            && (!wanted->name || text_equals(record.name, wanted->name))
            && !trial_is_copy(trials.all[i], &record))
            TRY(consider(search, trials.all[i], &record));
    }
    return TRAIN_OK;
}

static train_status_t list_near_misses(const search_t *search, strings_t *notes)
{
    bool is_whole = true;
    for (obstacle_t obstacle = OBSTACLE_DIFFERS + 1; obstacle < OBSTACLE_COUNT; obstacle++) {
        const candidate_t *near = &search->best[obstacle];
        if (near->count)
            is_whole &= strings_add(
                notes, "%s%s", near->note,
                near->count > 1 ? path_format(". So it is with %zu more", near->count - 1).text
                                : "");
    }
    const char *nearest = search->best[OBSTACLE_DIFFERS].note;
    return is_whole
                   && strings_add(notes, "%s",
                                  notes->count ? "starting a new trial"
                                  : nearest    ? nearest
                                               : "there is no trial to resume; starting a new one")
               ? TRAIN_OK
               : FAIL_MEMORY();
}

/* Its trainrun may still be running hooks. A new trial would do all the work again. */
static bool has_ended(const char *directory)
{
    record_auto_t record = {0};
    return record_load(directory, &record) == TRAIN_OK && record.status != TRIAL_RUNNING;
}

train_status_t match_open(const wanted_t *wanted, const char *job, trial_t **trial,
                          strings_t *notes)
{
    strings_auto_t running = {0};
    for (double waiting_since = 0;;) {
        AUTO(search_free)
        search_t search = {wanted,
                           scheduler_job(),
                           path_absolute("."),
                           program_sum_of(wanted->command, "."),
                           &running,
                           {{0}}};
        TRY(search_experiment(&search));
        const candidate_t *best = &search.best[OBSTACLE_NONE];
        if (!best->directory)
            return list_near_misses(&search, notes);
        /* Only the lock's own wait can tell a job that runs from one that has just been killed. */
        train_status_t status = trial_open(best->directory, job, trial);
        if (status != TRAIN_ERR_BUSY || !best->is_of_other_job)
            return status;
        if (has_ended(best->directory)) {
            if (waiting_since == 0) {
                say("waiting for the job that has ended %s to let go of it", best->directory);
                waiting_since = clock_now();
            }
            if (clock_now() > waiting_since + LETS_GO_WITHIN_S)
                return FAIL(status, "%s has ended, but its job still holds it", best->directory);
            clock_sleep(LOOK_AGAIN_S);
            continue;
        }
        if (!strings_add(&running, "%s", best->directory))
            return FAIL_MEMORY();
        strings_sort_unique(&running);
    }
}
