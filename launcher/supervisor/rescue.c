#include "supervisor/rescue.h"

#include "process/own_files.h"
#include "rescue/protocol.h"
#include "store/checkpoint/checkpoint.h"
#include "store/snapshots/place.h"
#include "tools/memory.h"
#include "ui/terminal.h"

#define LEAST_LIMIT_S 5.0
#define LONGEST_LIMIT_S 3600.0

static int64_t find_newest(const char *trial_dir, int64_t *next_step)
{
    strings_auto_t names = {0};
    manifest_auto_t newest = {0};
    int64_t number = -1;
    if (checkpoint_list(trial_dir, &names) == TRAIN_OK)
        checkpoint_load_newest(trial_dir, &names, &newest, &number);
    *next_step = newest.next_step;
    return number;
}

static outcome_t run_on_hosts(const attempt_plan_t *job, char **command, double limit_s)
{
    /* It has no work to wind up, and makes no steps to watch. */
    settings_t settings = *job->settings;
    settings.grace = 0;
    settings.hang_timeout = 0;
    launch_spec_t spec = *job->spec;
    spec.survivors_dir = NULL;
    attempt_plan_t plan = {&settings,
                           &spec,
                           command,
                           job->starter,
                           job->output,
                           job->signals,
                           clock_now() + limit_s,
                           .may_restart = true};
    bool was_stopped;
    return attempt_run(&plan, &was_stopped);
}

static bool drop_lost_host(starter_t *starter, const failure_t *failure)
{
    return starter && failure && failure->kind == FAILURE_HOST && failure->host
           && starter_drop_host(starter, failure->host, failure->rank, 1);
}

/* `starter` is NULL unless this is the end. */
static void rescue(const attempt_plan_t *job, starter_t *starter, trial_t *trial, bool is_hurried)
{
    trial_record_t *record = &trial->record;
    path_t directory = snapshot_directory(record->snapshots_in, trial->directory, record->id);
    strings_auto_t command = {0};
    words_add(&command, "%s", own_library_file(RESCUE_PROGRAM).text);
    words_add(&command, "%s", trial->directory);
    words_add(&command, "%s", directory.text);
    words_add(&command, "%s",
              !starter                       ? RESCUE_FOR_RESTART
              : job->settings->on_checkpoint ? RESCUE_AT_END_WITH_HOOK
                                             : RESCUE_AT_END);
    double limit_s = is_hurried
                         ? fmax(settings_grace_with_saves_s(job->settings, INFINITY), LEAST_LIMIT_S)
                         : LONGEST_LIMIT_S;
    int64_t next_step, before = find_newest(trial->directory, &next_step);
    if (!job->settings->quiet)
        terminal_say("saving what the hosts hold in memory");
    outcome_t outcome = run_on_hosts(job, command.all, limit_s);
    while (drop_lost_host(starter, outcome.failure)) {
        outcome_free(&outcome);
        outcome = run_on_hosts(job, command.all, limit_s);
    }
    int64_t after = find_newest(trial->directory, &next_step);
    if (after != before && after >= 0)
        terminal_say("the snapshot of step %" PRId64 " is saved as %s", next_step,
                     checkpoint_name(after).text);
    if (outcome.status == TRIAL_FINISHED)
        string_assign(&record->snapshots_in, NULL);
    else
        terminal_say("the snapshots stay in %s, where a resume on the same hosts will find them",
                     directory.text);
    outcome_free(&outcome);
}

void rescue_snapshots(const attempt_plan_t *job, trial_t *trial)
{
    rescue(job, NULL, trial, false);
}

void rescue_snapshots_at_end(const attempt_plan_t *job, starter_t *starter, trial_t *trial,
                             bool is_hurried)
{
    rescue(job, starter, trial, is_hurried);
}
