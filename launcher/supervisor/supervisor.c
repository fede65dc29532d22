/* The trial from the outside: it is claimed before the first attempt and held until after the last,
 * so that it exists, and has logs, whatever the program does. */
#include "supervisor/supervisor.h"

#include "config/recorded.h"
#include "placement/torch_variables.h"
#include "process/placeholders.h"
#include "process/spawn.h"
#include "protocol/survivors.h"
#include "site/scheduler.h"
#include "store/checkpoint/checkpoint.h"
#include "store/choice/claim.h"
#include "store/file_names.h"
#include "store/record/attempts.h"
#include "store/snapshots/place.h"
#include "supervisor/finished.h"
#include "supervisor/git/git_diff.h"
#include "supervisor/hooks/hooks.h"
#include "supervisor/remedies.h"
#include "supervisor/rescue.h"
#include "tools/memory.h"
#include "ui/live_view.h"
#include "ui/terminal.h"

#define RECORD_RETRY_S 0.2

enum {
    RECORD_TRIES = 4
};

typedef struct supervisor {
    attempt_plan_t plan;
    const settings_t *settings;
    launch_spec_t *spec;
    char **command; /* as it is recorded. The plan's has its placeholders filled */
    strings_t filled_command;
    starter_t starter;
    hooks_t hooks;
    git_diff_t git_diff;
    restarts_t restarts;
    double scheduler_limit;
    int64_t furthest_step; /* that any attempt has begun */

    trial_t *trial;         /* NULL while the program's options may yet name a usable storage */
    bool provisional;       /* we made it, and the program's options may ask for another */
    trial_record_t *before; /* the record as we found it, if we did not */
    bool has_stale_record;  /* rank 0 may have written a later one, so ours must not be saved */
} supervisor_t;

static train_status_t claim_trial(supervisor_t *self, claim_t *claim)
{
    train_status_t status = trial_claim(claim, &self->trial);
    if (status == TRAIN_ERR_IO && !self->settings->storage && !self->settings->resume_from)
        return TRAIN_OK;
    TRY(status);
    self->provisional = !claim->existed;
    self->before =
        claim->existed ? or_die(schema_copy(&record_schema, &self->trial->record)) : NULL;
    for (size_t i = 0; i < claim->notes.count && !self->settings->quiet; i++)
        terminal_say("%s", claim->notes.all[i]);
    return TRAIN_OK;
}

/* Before an attempt has begun, unless the program's own options may yet give them. */
static train_status_t ask_for_secrets(const supervisor_t *self)
{
    const trial_record_t *record = &self->trial->record;
    const attempt_record_t *own = attempts_own(record, record->attempts.count);
    json_auto_t *unused = NULL;
    return own && !own->has_own_inputs
               ? trial_compose_settings(self->trial, NULL, self->settings, &unused)
               : TRAIN_OK;
}

/* Returns an exit status, with the error text set. */
static int take_trial(supervisor_t *self, bool *has_finished)
{
    const hosts_t *hosts = &self->starter.hosts;
    allocation_list_requeued(self->settings, &self->spec->requeued_jobs);
    AUTO(claim_free)
    claim_t claim = {
        self->settings,     self->spec,
        self->command[0],   self->command,
        self->spec->job_id, .leaves_parent = hosts->count && !host_is_this_one(hosts->all)};
    if (claim_trial(self, &claim) != TRAIN_OK)
        return EXIT_FAILURE;
    *has_finished =
        self->before && finished_has_nothing_new(self->trial, self->settings, self->command);
    if (!self->trial || *has_finished)
        return 0;
    if (ask_for_secrets(self) != TRAIN_OK)
        return EXIT_USAGE;
    return parent_adopt(self->trial, self->settings, &claim.parent) == TRAIN_OK ? 0 : EXIT_FAILURE;
}

/* With the parameters that a continued trial keeps, or that a parent hands down. */
static train_status_t fill_command(supervisor_t *self)
{
    if (!placeholders_are_in(self->command) && !self->settings->scan.count)
        return TRAIN_OK;
    if (!self->trial)
        return FAIL(TRAIN_ERR_IO, "%.900s. Give another --storage", train_last_error());
    json_auto_t *composed = NULL;
    AUTO(settings_clear) settings_t in_force = {0};
    TRY(trial_compose_settings(self->trial, NULL, self->settings, &composed));
    TRY(settings_take_recorded_params(&in_force, composed));
    TRY(self->spec->used_params ? TRAIN_OK : json_assign(&self->spec->used_params, json_object()));
    TRY(placeholders_fill(self->command, &in_force, self->trial->directory, &self->filled_command,
                          self->spec->used_params));
    self->plan.command = self->filled_command.all;
    return TRAIN_OK;
}

static void announce_trial(const supervisor_t *self, bool move_logs)
{
    output_set_trial(self->plan.output, self->trial->directory, move_logs);
    if (!self->settings->quiet)
        terminal_say("the trial is in %s", self->trial->directory);
}

static void give_up_trial(supervisor_t *self, trial_t *trial)
{
    path_t directory = path_format("%s", trial->directory);
    if (self->before) {
        SWAP(trial->record, *self->before);
        trial_save(trial);
    }
    trial_close(trial);
    if (self->provisional) {
        path_remove(directory.text);
        path_t experiment_dir = path_parent(directory.text);
        if (rmdir(experiment_dir.text) == 0 && !self->settings->storage)
            rmdir(path_parent(experiment_dir.text).text);
    }
}

static void follow_with_hooks(supervisor_t *self)
{
    if (self->trial)
        hooks_follow(&self->hooks, self->trial->directory);
}

static void follow_trial(void *data, const char *directory)
{
    supervisor_t *self = data;
    trial_t *expected = self->trial, *actual = or_die(memory_zeroed(1, sizeof *actual));
    bool joined = expected
                  && (text_equals(expected->directory, directory)
                      || path_exists(path_join(expected->directory, JOINED_FILE).text));
    /* Rank 0 may not have written the record yet; it is read when the attempt is over. */
    if (!joined && lock_acquire(directory, self->spec->job_id, &actual->lock) == TRAIN_OK) {
        actual->directory = or_die(string_copy(directory));
        self->trial = actual;
        announce_trial(self, self->provisional);
        if (expected)
            give_up_trial(self, expected);
    } else {
        trial_close(actual);
    }
    self->provisional = false;
    schema_destroy(&record_schema, self->before);
    self->before = NULL;
    follow_with_hooks(self);
}

static void tend_git_diff(supervisor_t *self)
{
    git_diff_tend(&self->git_diff, self->trial, self->spec->attempt_id);
}

static void tend_side_processes(void *data)
{
    supervisor_t *self = data;
    tend_git_diff(self);
    hooks_tend(&self->hooks);
}

static void note_stop(void *data, bool at_once)
{
    supervisor_t *self = data;
    hooks_hurry(&self->hooks, at_once);
}

static train_status_t refresh_record(supervisor_t *self)
{
    train_status_t status = TRAIN_OK;
    for (int tries = 0; self->has_stale_record && tries < RECORD_TRIES; tries++) {
        clock_sleep(tries * RECORD_RETRY_S);
        status = record_load(self->trial->directory, &self->trial->record);
        self->has_stale_record = status != TRAIN_OK;
    }
    return status;
}

static train_status_t prepare_attempt(supervisor_t *self)
{
    launch_spec_t *spec = self->spec;
    git_diff_begin(&self->git_diff);
    TRY(string_assign(&spec->attempt_id, hex_id_random().text));
    spec->limit_after = fmin(self->plan.time_limit, self->scheduler_limit) - clock_now();
    spec->stop_after = settings_stop_after(self->settings, spec->limit_after);
    /* The user's arguments may map the ranks in another way, but rank 0 stays on the first host. */
    torch_variables_plan(&self->starter.hosts, spec);
    if (self->settings->mpi_arg.count)
        string_assign(&spec->ranks_by_host, NULL);
    trial_t *trial = self->trial;
    if (!trial)
        return TRAIN_OK;

    /* A scheduler kills a job's processes all at once, and leaves them no time for a mark. */
    if (!self->starter.on_this_host && !scheduler_find()) {
        path_t directory = survivors_open(trial->directory, spec->attempt_id);
        TRY(string_assign(&spec->survivors_dir, *directory.text ? directory.text : NULL));
    }
    trial_address_t address = trial_address(trial);
    schema_destroy(&trial_address_schema, spec->claimed);
    spec->claimed = or_die(schema_copy(&trial_address_schema, &address));
    path_remove(path_join(trial->directory, JOINED_FILE).text);
    TRY(refresh_record(self));
    TRY(trial_begin_attempt(trial, spec->attempt_id, self->settings, self->command));
    trial->record.world_size = self->starter.ranks;
    size_t number = trial->record.attempts.count;
    if (number > 1)
        output_note(self->plan.output, path_format("--- attempt %zu ---\n", number).text);
    return trial_save(trial);
}

static train_status_t record_attempt(supervisor_t *self, outcome_t *outcome, bool is_last)
{
    trial_t *trial = self->trial;
    if (!trial)
        return TRAIN_OK;
    self->has_stale_record = true;
    TRY(trial_check_held(trial));
    path_remove(path_join(trial->directory, JOINED_FILE).text);
    TRY(refresh_record(self));
    TRY(trial_begin_attempt(trial, self->spec->attempt_id, self->settings, self->command));
    tend_git_diff(self);
    TRY(outcome_record(outcome, trial, is_last));
    return git_diff_record(&self->git_diff, trial);
}

static path_t next_checkpoint_name(const supervisor_t *self)
{
    path_t name = {""};
    if (self->trial)
        checkpoint_next_name(self->trial->directory, &name);
    return name;
}

static path_t shell_word(char *word)
{
    buffer_auto_t quoted = {0};
    buffer_append_command(&quoted, (char *[]){word, NULL});
    return path_format("%s", buffer_text(&quoted));
}

static void say_outcome(const supervisor_t *self, const outcome_t *outcome)
{
    if (!self->trial)
        return;
    if (!outcome->failure && !self->settings->quiet)
        summary_print(self->trial->directory, &self->trial->record);
    outcome_say_lost_steps(outcome, self->trial->directory);
    if (self->settings->quiet && !outcome->failure)
        return;
    if (outcome->failure)
        terminal_say("failed; see %s/" ERROR_FILE, self->trial->directory);
    else if (outcome->exit_status == EXIT_PREEMPTED)
        terminal_say("preempted; to continue: trainrun --resume-from %s",
                     shell_word(self->trial->directory).text);
    else
        terminal_say("%s: %s", trial_status_name(outcome->status), self->trial->directory);
}

static outcome_t run_attempt(supervisor_t *self, bool *was_stopped)
{
    self->plan.may_restart = self->starter.spares.count || self->settings->min_ranks
                             || restarts_are_left(&self->restarts);
    self->plan.scan =
        scan_open(self->has_stale_record ? NULL : self->trial, self->settings, self->spec);
    outcome_t outcome = attempt_run(&self->plan, was_stopped);
    scan_close(self->plan.scan, outcome.status == TRIAL_FAILED ? TRIAL_UNKNOWN : outcome.status);
    if (self->spec->survivors_dir)
        path_remove(self->spec->survivors_dir);
    failure_kind_t kind = outcome.failure ? outcome.failure->kind : FAILURE_UNKNOWN;
    if (self->trial && (kind == FAILURE_HOST || kind == FAILURE_HANG || kind == FAILURE_STORAGE))
        lock_take_from_own_job(self->trial->lock);
    if (self->trial)
        outcome_take_divergence(&outcome, self->trial->directory);
    if (outcome.failure)
        terminal_say("%s", buffer_text(&outcome.summary));
    return outcome;
}

static bool has_snapshots(const supervisor_t *self)
{
    return self->trial && !self->has_stale_record && self->trial->record.snapshots_in;
}

static void rescue_for_restart(void *data)
{
    supervisor_t *self = data;
    if (!has_snapshots(self))
        return;
    rescue_snapshots(&self->plan, self->trial);
    trial_save(self->trial);
}

static void rescue_at_end(supervisor_t *self, const remedies_t *remedies, const failure_t *failure,
                          bool is_hurried)
{
    const trial_t *trial = self->trial;
    const char *local_storage = self->spec->local_storage;
    if (!has_snapshots(self)) {
        /* A rank may have died before its files were recorded, or while it removed them. */
        if (trial && !self->has_stale_record && local_storage)
            snapshot_directory_remove(
                snapshot_directory(local_storage, trial->directory, trial->record.id).text);
        return;
    }
    remedy_leave_lost_host(remedies, failure);
    rescue_snapshots_at_end(&self->plan, &self->starter, self->trial,
                            is_hurried || (failure && failure->kind == FAILURE_STORAGE));
    trial_save(self->trial);
}

/* Records the outcome, and returns true if there is to be another attempt. */
static bool conclude(supervisor_t *self, outcome_t *outcome, bool was_stopped, bool has_saved)
{
    if (self->trial)
        lock_confirm(self->trial->lock);
    train_status_t status = record_attempt(self, outcome, false);
    attempt_end_t end = {.was_stopped = was_stopped,
                         .has_lost_trial = self->trial && lock_is_lost_for_good(self->trial->lock),
                         .had_snapshots = self->spec->local_storage && has_snapshots(self),
                         .time_left_s = self->plan.time_limit - clock_now()};
    remedies_t remedies = {self->settings,  self->spec,         &self->starter,
                           &self->restarts, rescue_for_restart, self};
    double delay_s =
        remedy_apply(&remedies, restarts_judge(&self->restarts, outcome, end), outcome,
                     has_saved || (end.had_snapshots && outcome->last_step > self->furthest_step));
    bool again = delay_s >= 0 && attempt_pause(&self->plan, delay_s);
    if (!again) {
        rescue_at_end(self, &remedies, outcome->failure,
                      was_stopped || delay_s >= 0 || end.time_left_s <= 0);
        status = record_attempt(self, outcome, true);
    }
    if (status != TRAIN_OK)
        terminal_say("%s", train_last_error());
    /* Its end is in no record, so a script must not take it for done. */
    if (!again && status == TRAIN_ERR_BUSY && !outcome->exit_status)
        outcome->exit_status = EXIT_FAILURE;
    if (!again && status != TRAIN_ERR_BUSY)
        say_outcome(self, outcome);
    return again;
}

static int run_attempts(supervisor_t *self)
{
    for (self->spec->restarts = 0;; self->spec->restarts++) {
        /* With the disk full, the job can still train, and the writer will catch up if it can. */
        if (prepare_attempt(self) != TRAIN_OK) {
            terminal_say("%s", train_last_error());
            if (!self->spec->restarts)
                return EXIT_FAILURE;
        }
        path_t checkpoint_before = next_checkpoint_name(self);
        bool was_stopped;
        outcome_t outcome = run_attempt(self, &was_stopped);
        bool again =
            conclude(self, &outcome, was_stopped,
                     !text_equals(checkpoint_before.text, next_checkpoint_name(self).text));
        self->furthest_step = MAX(self->furthest_step, outcome.last_step);
        int exit_status = outcome.exit_status;
        outcome_free(&outcome);
        if (!again)
            return exit_status;
        self->provisional = false;
    }
}

static int supervise(supervisor_t *self)
{
    int exit_status = check_launch(self->settings, self->spec, self->command, &self->starter);
    if (!exit_status && self->settings->dry_run) {
        dry_run_print(self->settings, self->command, &self->starter);
        return 0;
    }
    /* Before any thread starts, and before there is a trial to leave half-made. */
    self->plan.signals = attempt_open_signals();
    self->hooks = hooks_make(self->settings, self->plan.signals, self->plan.time_limit);
    bool has_finished = false;
    if (!exit_status)
        exit_status = take_trial(self, &has_finished);
    if (!exit_status && !has_finished && fill_command(self) != TRAIN_OK) {
        saved_error_t cause = error_save(TRAIN_ERR_SETTING);
        if (self->trial)
            give_up_trial(self, self->trial);
        self->trial = NULL;
        exit_status = error_restore(&cause) == TRAIN_OK ? 0 : EXIT_USAGE;
    }
    if (exit_status) {
        say("%s", train_last_error());
        return exit_status;
    }
    if (has_finished) {
        finished_say(self->trial, self->command);
        follow_with_hooks(self);
        hooks_catch_up(&self->hooks);
        return 0;
    }
    self->scheduler_limit = clock_now() + allocation_seconds_left();
    self->plan.output = output_create(self->settings, 0, self->starter.ranks, self->starter.ranks);
    if (self->trial)
        announce_trial(self, false);
    interval_t snapshots = self->settings->snapshot_every;
    if (interval_is_set(snapshots)
        || (!interval_is_never(snapshots) && settings_allow_restarts(self->settings)))
        self->spec->local_storage =
            or_die(string_copy(settings_local_storage(self->settings).text));
    exit_status = run_attempts(self);
    git_diff_clear(&self->git_diff);

    if (exit_status == EXIT_PREEMPTED)
        hooks_hurry(&self->hooks, false);
    output_flush(self->plan.output, true);
    follow_with_hooks(self); /* the program may never have told of a trial */
    hooks_catch_up(&self->hooks);
    trial_close(self->trial);
    self->trial = NULL;
    hooks_run_on_end(&self->hooks, exit_status);
    return exit_status;
}

int run_supervisor(const settings_t *settings, launch_spec_t *spec, char **command)
{
    supervisor_t self = {
        .plan = {.settings = settings,
                 .spec = spec,
                 .command = command,
                 .starter = &self.starter,
                 .time_limit =
                     settings->time_limit > 0 ? clock_now() + settings->time_limit : INFINITY,
                 .on_trial = follow_trial,
                 .on_turn = tend_side_processes,
                 .on_stop = note_stop,
                 .data = &self},
        .settings = settings,
        .spec = spec,
        .command = command,
        .restarts = {.most = settings->max_restarts},
    };
    spec->job_id = or_die(string_copy(hex_id_random().text));
    int exit_status = supervise(&self);
    output_destroy(self.plan.output);
    trial_close(self.trial);
    strings_free(&self.filled_command);
    starter_free(&self.starter);
    schema_destroy(&record_schema, self.before);
    return exit_status;
}
