/* Wrappers under the user's own mpirun or srun. Each writes its rank's log. That of the rank which
 * writes the trial is also the lead: it hears the others, and records how the job ended.
 *
 * No job is hung while the lead's own rank advances. The lead then sends a pulse through MPI, and
 * those that get it leave the storage alone. Whatever stops the pulse brings their heartbeats back.
 */
#include "logs/output.h"
#include "process/placeholders.h"
#include "process/spawn.h"
#include "tools/memory.h"
#include "ui/live_view.h"
#include "ui/streams.h"
#include "ui/terminal.h"
#include "watchdog/outcome.h"
#include "wrapper/wrapper.h"

#define BUSY_TURN_S 0.02
#define CHANNEL_READ_INTERVAL_S 0.1
/* How long the lead waits for a rank that it has never heard from, and the others for the lead.
 */
#define UNHEARD_RANK_WAIT_S 1.0
#define CHANNEL_CHECK_S 1.0
#define LEAD_EXIT_S 0.5

typedef struct independent {
    wrapper_t wrapper;
    output_t *output;
    json_t *unsent;
    path_t trial_dir, channel, attempt_id;
    bool is_lead, reached_lead;
    job_t job; /* every rank for the lead; only its own for the others */
    double ended_at, last_look;
    unsigned pulse; /* the latest that it has had */
} independent_t;

static void take_output(void *data, channel_t channel, const char *bytes, size_t size)
{
    independent_t *self = data;
    output_take(self->output, self->wrapper.place.rank, channel, bytes, size);
}

static void take_report(void *data, json_t *report)
{
    enum {
        MOST_UNSENT = 16
    };
    independent_t *self = data;
    job_take_report(&self->job, self->wrapper.place.rank, report);
    json_array_append(self->unsent, report);
    if (json_array_size(self->unsent) > MOST_UNSENT)
        json_array_remove(self->unsent, 1); /* the first says where the rank is */
}

static void learn_trial(independent_t *self)
{
    const shared_status_t *shared = self->wrapper.program.shared;
    if (self->trial_dir.text[0] || !self->wrapper.told_of_trial)
        return;
    self->trial_dir = shared->trial_dir;
    self->attempt_id = path_format("%s", shared->attempt_id);
    self->is_lead = shared->writes_trial;
    if (path_is_directory(self->trial_dir.text))
        self->channel = file_channel_path(self->trial_dir.text, shared->attempt_id);
    output_set_trial(self->output, self->trial_dir.text, false);
    if (!self->is_lead)
        return;
    file_channel_open(self->channel.text);
    if (!self->wrapper.settings->quiet)
        terminal_say("the trial is in %s", self->trial_dir.text);
}

static void turn(independent_t *self, double longest_s)
{
    wrapper_turn(&self->wrapper, longest_s);
    learn_trial(self);
    output_flush(self->output, self->wrapper.told_of_end);
    if (self->wrapper.told_of_end && self->ended_at == 0)
        self->ended_at = clock_now();
}

static double since_end(const independent_t *self)
{
    return self->ended_at > 0 ? clock_now() - self->ended_at : 0;
}

/* The lead removes the channel when it has recorded the end. */
static bool lead_has_left(independent_t *self, double interval_s)
{
    if (!self->reached_lead || clock_now() - self->last_look < interval_s)
        return false;
    self->last_look = clock_now();
    if (path_exists(self->channel.text))
        return false;
    clock_sleep(LEAD_EXIT_S); /* mpirun gives the status of the first to exit */
    return true;
}

static void send_pulse(independent_t *self)
{
    if (self->wrapper.stall_level != STALL_NONE || self->wrapper.told_of_end)
        return;
    self->job.excused_until = self->job.clock;
    atomic_store(&self->wrapper.program.shared->lead_pulse,
                 (unsigned)(self->job.clock / WRAPPER_TICK_S));
}

static void take_pulse(independent_t *self)
{
    unsigned pulse = atomic_load(&self->wrapper.program.shared->lead_pulse);
    if (pulse != self->pulse)
        self->wrapper.last_heartbeat = self->last_look = clock_now();
    self->pulse = pulse;
}

static bool follower_is_done(independent_t *self)
{
    const wrapper_t *wrapper = &self->wrapper;
    if (self->channel.text[0] && json_array_size(self->unsent))
        self->reached_lead |=
            file_channel_send(self->channel.text, wrapper->place.rank, self->unsent);
    if (!wrapper->told_of_end) {
        take_pulse(self);
        bool is_stuck = wrapper->pace.still_s > CHANNEL_CHECK_S
                        && atomic_load(&wrapper->program.shared->phase) == PHASE_RUNNING;
        return is_stuck && !wrapper->program.aborting && lead_has_left(self, CHANNEL_CHECK_S);
    }
    if (!self->channel.text[0])
        return true;
    /* After a failure, leaving would get the lead killed before it had finished. */
    if (wrapper->failed || wrapper->program.exit_status
        || atomic_load(&wrapper->program.shared->phase) == PHASE_RUNNING)
        return lead_has_left(self, 0) || since_end(self) > OUTCOME_WAIT_S;
    return !json_array_size(self->unsent) || since_end(self) > UNHEARD_RANK_WAIT_S;
}

static int serve_as_follower(independent_t *self)
{
    wrapper_t *wrapper = &self->wrapper;
    bool was_running = !wrapper->told_of_end;
    wrapper_finish(wrapper);
    if (self->job.failed_rank < 0)
        return was_running ? EXIT_FAILURE : wrapper->program.exit_status;
    outcome_t outcome = outcome_of_failed_rank(&self->job);
    int exit_status = outcome.exit_status;
    /* A failure to start is every rank's, so one speaks for all, and the rest give it time to. */
    if (self->job.failure->failed_to_start
        && (wrapper->place.local_rank < 0 ? wrapper->place.rank : wrapper->place.local_rank) != 0)
        clock_sleep(UNHEARD_RANK_WAIT_S);
    else if (!self->reached_lead)
        terminal_say("%s", buffer_text(&outcome.summary));
    outcome_free(&outcome);
    return exit_status;
}

static double cut_short_wait_s(const independent_t *self)
{
    return fmax(self->wrapper.settings->grace, OUTCOME_WAIT_S);
}

static outcome_t await_outcome(independent_t *self)
{
    job_t *job = &self->job;
    for (double last = clock_now();;
         turn(self, self->ended_at > 0 ? BUSY_TURN_S : CHANNEL_READ_INTERVAL_S)) {
        double now = clock_now();
        if (now - self->last_look >= BUSY_TURN_S) {
            file_channel_read(self->channel.text, job_take_report, job);
            self->last_look = now;
        }
        stall_level_t level = job->stop_signal ? STALL_NONE : job_watch(job, now - last);
        last = now;
        send_pulse(self);
        live_stacks_serve(job);
        if (level == STALL_TIMEOUT)
            return outcome_of_hang(job);
        if (level == STALL_WARNING)
            stall_warn(job);
        bool has_stack_to_come =
            job->failed_rank >= 0 && !job->ranks[job->failed_rank].ended && !job->is_traced
            && job->clock - job->ranks[job->failed_rank].heard < UNHEARD_RANK_WAIT_S;
        if (job->failed_rank >= 0 && !has_stack_to_come)
            return outcome_of_failed_rank(job);
        if (job->deserter >= 0 && job->failed_rank < 0)
            return job->stop_signal ? outcome_of_clean_end(TRAIN_STOP_SIGNAL)
                                    : outcome_of_desertion(job);
        bool all_heard = job->started == job->size || since_end(self) > UNHEARD_RANK_WAIT_S;
        /* A stop has ended our program before it finalized. Ranks that did not get the signal would
         * wait for it for ever. */
        bool was_cut_short = since_end(self) > cut_short_wait_s(self)
                             && atomic_load(&self->wrapper.program.shared->phase) == PHASE_RUNNING;
        if (self->wrapper.orphaned || was_cut_short)
            return outcome_of_clean_end(TRAIN_STOP_SIGNAL);
        if (job->ended == job->started && all_heard) {
            mismatch_warn(job);
            return outcome_of_clean_end(job->stop_reason);
        }
    }
}

static train_status_t open_own_trial(const independent_t *self, trial_t **trial)
{
    TRY(trial_open(self->trial_dir.text, hex_id_random().text, trial));
    for (size_t i = 0; i + 1 < (*trial)->record.attempts.count; i++)
        if (text_equals((*trial)->record.attempts.all[i].id, self->attempt_id.text))
            return FAIL(TRAIN_ERR_BUSY, "%s was taken over by another job", self->trial_dir.text);
    return TRAIN_OK;
}

static int serve_as_lead(independent_t *self)
{
    wrapper_t *wrapper = &self->wrapper;
    outcome_t outcome = await_outcome(self);
    outcome_note_progress(&outcome, &self->job);
    self->job.is_ending = true;
    outcome_take_divergence(&outcome, self->trial_dir.text);
    if (outcome.failure)
        terminal_say("%s", buffer_text(&outcome.summary));
    wrapper_drain(wrapper);
    while (!wrapper->program.ended && !wrapper->told_of_drain)
        turn(self, BUSY_TURN_S);
    if (outcome_take_divergence(&outcome, self->trial_dir.text))
        terminal_say("%s", buffer_text(&outcome.summary));
    bool aborting = job_is_aborting(&self->job);
    if (!wrapper->program.aborting)
        wrapper_finish(wrapper);

    trial_t *trial = NULL;
    if (open_own_trial(self, &trial) != TRAIN_OK
        || outcome_record(&outcome, trial, true) != TRAIN_OK)
        terminal_say("%s", train_last_error());
    else if (!outcome.failure && !wrapper->settings->quiet)
        summary_print(trial->directory, &trial->record);
    outcome_say_lost_steps(&outcome, self->trial_dir.text);
    trial_close(trial);
    path_remove(self->channel.text);
    if (aborting) {
        clock_sleep(ABORT_TAKES_AT_MOST_S);
        wrapper_finish(wrapper);
    }
    int exit_status = outcome.exit_status;
    outcome_free(&outcome);
    return exit_status;
}

/* Rank 0's wrapper reports any fault in the settings. The others may not even see its files. */
static train_status_t read_settings(const arguments_t *arguments, int rank, settings_t *settings,
                                    launch_spec_t *spec)
{
    train_status_t status = settings_resolve(arguments->flags.source, NULL, true, settings);
    if (settings->scan.count || placeholders_are_in(arguments->command))
        return FAIL(TRAIN_ERR_SETTING, "--scan, {param:NAME} and {trial:dir} need trainrun to "
                                       "start the ranks itself, as in trainrun -n 4 ./prog");
    if (rank != 0)
        return status == TRAIN_OK ? status : settings_from_json(settings, arguments->flags.source);
    TRY(status);
    settings_warn(settings);
    if (settings->max_restarts)
        say("--max-restarts has no effect here: restarts need trainrun to start mpirun itself");
    allocation_list_requeued(settings, &spec->requeued_jobs);
    spec->limit_after = allocation_seconds_left();
    spec->stop_after = settings_stop_after(settings, spec->limit_after);
    return TRAIN_OK;
}

int run_independent_wrapper(const arguments_t *arguments, const launched_rank_t *place)
{
    settings_t settings = {0};
    launch_spec_t spec = {.stop_after = INFINITY};
    if (read_settings(arguments, place->rank, &settings, &spec) != TRAIN_OK) {
        say("%s", train_last_error());
        return EXIT_USAGE;
    }
    independent_t self = {
        .wrapper = {.settings = &settings,
                    .spec = &spec,
                    .place = *place,
                    .on_output = take_output,
                    .on_report = take_report,
                    .data = &self},
        .output = output_create(&settings, place->rank, 1, place->size),
        .unsent = or_die(json_array()),
    };
    secrets_note_command(arguments->command);
    job_init(&self.job, place->size, &settings);
    wrapper_start(&self.wrapper, arguments->command);
    while (!self.is_lead && !self.wrapper.orphaned && !follower_is_done(&self)) {
        bool has_unsent =
            self.channel.text[0] && json_array_size(self.unsent) && !self.reached_lead;
        turn(&self, has_unsent || self.wrapper.told_of_end ? BUSY_TURN_S : INFINITY);
    }
    int exit_status = self.is_lead ? serve_as_lead(&self) : serve_as_follower(&self);
    /* mpirun ends the other ranks only once a wrapper has gone. */
    if (exit_status || self.wrapper.stop_signal || self.job.stop_reason || self.wrapper.orphaned)
        streams_hurry();
    output_destroy(self.output);
    job_free(&self.job);
    json_decref(self.unsent);
    launch_clear(&settings, &spec);
    return exit_status;
}
