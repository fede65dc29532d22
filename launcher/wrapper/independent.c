/* Wrappers under the user's own mpirun or srun. Each writes its rank's log. That of the rank which
 * writes the trial is also the judge: it hears the others, and records how the job ended. */
#include "base/clock.h"
#include "config/settings.h"
#include "process/exit_status.h"
#include "protocol/file_channel.h"
#include "starters/slurm.h"
#include "tools/memory.h"
#include "ui/live_view.h"
#include "ui/output.h"
#include "ui/terminal.h"
#include "watchdog/outcome.h"
#include "watchdog/stall_report.h"
#include "wrapper/modes.h"
#include "wrapper/wrapper.h"

#include <math.h>

#define BUSY_TURN_S 0.02
#define MAIL_INTERVAL_S 0.1
/* How long the judge waits for a rank that it has never heard from, and the others for the judge.
 */
#define STRANGER_WAIT_S 1.0
#define VERDICT_WAIT_S 2.5
#define MAILBOX_CHECK_S 1.0
#define JUDGE_EXIT_S 0.5

typedef struct independent {
    wrapper_t wrapper;
    output_t *output;
    json_t *outbox;
    path_t trial_dir, mailbox;
    bool is_judge, reached_judge;
    job_t job; /* every rank for the judge; only its own for the others */
    double ended_at, last_mail;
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
    json_array_append(self->outbox, report);
    if (json_array_size(self->outbox) > MOST_UNSENT)
        json_array_remove(self->outbox, 1); /* the first says where the rank is */
}

static void learn_trial(independent_t *self)
{
    const rank_page_t *page = self->wrapper.program.page;
    if (self->trial_dir.text[0] || !self->wrapper.told_of_trial)
        return;
    self->trial_dir = page->trial_dir;
    self->is_judge = page->writes_trial;
    if (path_is_directory(self->trial_dir.text))
        self->mailbox = mailbox_path(self->trial_dir.text, page->attempt_id);
    output_set_trial(self->output, self->trial_dir.text, false);
    if (!self->is_judge)
        return;
    mailbox_open(self->mailbox.text);
    if (!json_get_bool(self->wrapper.settings, "quiet"))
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

/* The judge removes the mailbox when it has recorded the end. */
static bool judge_has_left(independent_t *self, double interval_s)
{
    if (!self->reached_judge || clock_now() - self->last_mail < interval_s)
        return false;
    self->last_mail = clock_now();
    if (path_exists(self->mailbox.text))
        return false;
    clock_sleep(JUDGE_EXIT_S); /* mpirun gives the status of the first to exit */
    return true;
}

static bool witness_is_done(independent_t *self)
{
    const wrapper_t *wrapper = &self->wrapper;
    if (self->mailbox.text[0] && json_array_size(self->outbox))
        self->reached_judge |= mailbox_post(self->mailbox.text, wrapper->place.rank, self->outbox);
    if (!wrapper->told_of_end) {
        bool is_stuck = wrapper->pace.still_s > MAILBOX_CHECK_S
                        && atomic_load(&wrapper->program.page->phase) == PHASE_RUNNING;
        return is_stuck && !wrapper->program.aborting && judge_has_left(self, MAILBOX_CHECK_S);
    }
    if (!self->mailbox.text[0])
        return true;
    /* After a failure, leaving would get the judge killed before it had finished. */
    if (wrapper->failed || wrapper->program.exit_status)
        return judge_has_left(self, 0) || since_end(self) > VERDICT_WAIT_S;
    return !json_array_size(self->outbox) || since_end(self) > STRANGER_WAIT_S;
}

static int serve_as_witness(independent_t *self)
{
    wrapper_t *wrapper = &self->wrapper;
    bool was_running = !wrapper->told_of_end;
    wrapper_finish(wrapper);
    if (self->job.failed_rank < 0)
        return was_running ? EXIT_FAILURE : wrapper->program.exit_status;
    verdict_t verdict = verdict_of_failed_rank(&self->job);
    int exit_status = verdict.exit_status;
    /* A failure to start is every rank's, so one speaks for all, and the rest give it time to. */
    if (verdict.hopeless && wrapper->place.local_rank != 0)
        clock_sleep(STRANGER_WAIT_S);
    else if (!self->reached_judge)
        terminal_say("%s", buffer_text(&verdict.summary));
    verdict_free(&verdict);
    return exit_status;
}

static verdict_t await_verdict(independent_t *self)
{
    job_t *job = &self->job;
    for (double last = clock_now();;
         turn(self, self->ended_at > 0 ? BUSY_TURN_S : MAIL_INTERVAL_S)) {
        double now = clock_now();
        if (now - self->last_mail >= BUSY_TURN_S) {
            mailbox_read(self->mailbox.text, job);
            self->last_mail = now;
        }
        stall_level_t level = job->stop_signal ? STALL_NONE : job_watch(job, now - last);
        last = now;
        if (level == STALL_TIMEOUT)
            return verdict_of_hang(job);
        if (level == STALL_WARNING)
            stall_warn(job);
        bool has_stack_to_come =
            job->failed_rank >= 0 && !job->ranks[job->failed_rank].ended
            && !json_object_get(job->failure, "stack")
            && job->clock - job->ranks[job->failed_rank].heard < STRANGER_WAIT_S;
        if (job->failed_rank >= 0 && !has_stack_to_come)
            return verdict_of_failed_rank(job);
        bool all_heard = job->started == job->size || since_end(self) > STRANGER_WAIT_S;
        if (self->wrapper.orphaned)
            return verdict_of_clean_end(TRAIN_STOP_SIGNAL);
        if (job->ended == job->started && all_heard)
            return verdict_of_clean_end(job->stop_reason);
    }
}

static int serve_as_judge(independent_t *self)
{
    wrapper_t *wrapper = &self->wrapper;
    verdict_t verdict = await_verdict(self);
    self->job.sealed = true;
    if (verdict.failure)
        terminal_say("%s", buffer_text(&verdict.summary));
    wrapper_drain(wrapper);
    while (!wrapper->program.ended && !wrapper->told_of_drain)
        turn(self, BUSY_TURN_S);
    bool aborting = job_is_aborting(&self->job);
    if (!wrapper->program.aborting)
        wrapper_finish(wrapper);

    trial_t *trial = NULL;
    if (trial_open(self->trial_dir.text, hex_id_random().text, &trial) != TRAIN_OK
        || verdict_record(&verdict, trial, true) != TRAIN_OK)
        terminal_say("%s", train_last_error());
    else if (!verdict.failure && !json_get_bool(wrapper->settings, "quiet"))
        summary_print(trial->directory, trial->record);
    trial_close(trial);
    path_remove(self->mailbox.text);
    if (aborting) {
        clock_sleep(ABORT_TAKES_AT_MOST_S);
        wrapper_finish(wrapper);
    }
    int exit_status = verdict.exit_status;
    verdict_free(&verdict);
    return exit_status;
}

/* Rank 0's wrapper reports any fault in the settings. The others may not even see its files. */
static json_t *read_settings(const arguments_t *arguments, const launched_rank_t *place)
{
    json_t *settings;
    if (settings_for_launcher(arguments->flags, &settings) != TRAIN_OK)
        return place->rank == 0 ? NULL : json_deep_copy(arguments->flags);
    if (place->rank != 0)
        return settings;
    settings_warn(settings);
    if (json_get_int(settings, "max_restarts", 0))
        say("--max-restarts has no effect here: restarts need trainrun to start mpirun itself");
    double left_s = slurm_seconds_left();
    if (isfinite(left_s))
        json_object_set_new(settings, "stop_after",
                            json_real(settings_stop_after(settings, left_s)));
    return settings;
}

int run_independent_wrapper(const arguments_t *arguments, const launched_rank_t *place)
{
    json_t *settings = read_settings(arguments, place);
    if (!settings) {
        say("%s", train_last_error());
        return EXIT_USAGE;
    }
    independent_t self = {
        .wrapper = {.settings = settings,
                    .place = *place,
                    .on_output = take_output,
                    .on_report = take_report,
                    .data = &self},
        .output = output_create(settings, place->rank, 1, place->size),
        .outbox = or_die(json_array()),
    };
    job_init(&self.job, place->size, settings);
    wrapper_start(&self.wrapper, arguments->command);
    while (!self.is_judge && !self.wrapper.orphaned && !witness_is_done(&self)) {
        bool has_mail = self.mailbox.text[0] && json_array_size(self.outbox) && !self.reached_judge;
        turn(&self, has_mail || self.wrapper.told_of_end ? BUSY_TURN_S : INFINITY);
    }
    int exit_status = self.is_judge ? serve_as_judge(&self) : serve_as_witness(&self);
    output_destroy(self.output);
    job_free(&self.job);
    json_decref(self.outbox);
    json_decref(settings);
    return exit_status;
}
