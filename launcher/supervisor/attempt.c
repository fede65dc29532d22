/* The starter passes only SIGUSR1 and its control signal on to the wrappers, so a job is ended in
 * stages: a first control signal gives the programs SIGTERM, a second has their metrics drained,
 * and the end signal then kills them. A stop with a grace period is the first stage, or SIGUSR1,
 * alone. */
#include "process/spawn.h"
#include "protocol/launch_variables.h"
#include "supervisor/starter_failure.h"
#include "supervisor/starter_process.h"
#include "supervisor/supervisor.h"
#include "ui/live_view.h"
#include "ui/streams.h"
#include "ui/terminal.h"
#include "watchdog/lost_host.h"

#include <poll.h>

#define TICK_S 0.1
#define QUIET_TICK_S 0.5
/* For a program that does not poll: time for its own signal handler. */
#define PROMPT_END_S 0.4
#define ANSWER_WITHIN_S 0.5
#define UNREACHED_FOR_S 1.0
#define SILENT_HOST_S 30.0
#define STARTER_EXIT_WITHIN_S 3.0
/* The starter's words wait this long, in case they turn out to be about a failure that we explain.
 */
#define HOLD_MESSAGES_S 0.5
#define HOLD_STARTUP_MESSAGES_S 20.0

typedef enum stage {
    STAGE_RUNNING,
    STAGE_STOPPING,
    STAGE_SIGNALLING,
    STAGE_DRAINING,
    STAGE_KILLING,
} stage_t;

typedef struct attempt {
    const attempt_plan_t *plan;
    job_t job;
    starter_process_t process;
    live_view_t view;
    path_t scratch_dir;
    stage_t stage;
    double stage_began, last_turn, messages_since, failed_for_s, unreached_for_s;
    bool sent_control_signal, told_of_trial;
    bool signalled_here; /* trainrun itself was asked to stop */
    int interrupts;
    double stop_due; /* 0, or when to act on a signal that the wrappers may have had too */
    double doubted_for_s;
    double saving_s; /* since it was asked to stop */
    bool told_of_save;
    outcome_t outcome; /* its status is unknown until there is one */
} attempt_t;

static int control_signal(const attempt_t *attempt)
{
    return attempt->plan->starter->kind->control_signal;
}

static void enter(attempt_t *attempt, stage_t stage)
{
    attempt->stage = stage;
    attempt->stage_began = clock_now();
    if (stage == STAGE_KILLING)
        starter_process_signal(&attempt->process, attempt->plan->starter->kind->end_signal);
    else if (stage == STAGE_DRAINING
             || (stage == STAGE_SIGNALLING && !attempt->sent_control_signal))
        starter_process_signal(&attempt->process, control_signal(attempt));
}

static double in_stage_s(const attempt_t *attempt)
{
    return clock_now() - attempt->stage_began;
}

static void begin_ending(attempt_t *attempt)
{
    job_t *job = &attempt->job;
    job->is_ending = true;
    /* Open MPI 5 takes a signal during start-up badly, and ranks have nothing to save by then. */
    bool nothing_to_drain = job->started < job->size || job->ended == job->size;
    enter(attempt, nothing_to_drain ? STAGE_KILLING : STAGE_SIGNALLING);
}

static void end_as_preempted(attempt_t *attempt, const char *why)
{
    if (why)
        terminal_say("%s", why);
    attempt->outcome = outcome_of_clean_end(TRAIN_STOP_SIGNAL);
    begin_ending(attempt);
}

static void begin_stopping(attempt_t *attempt, int signal_number)
{
    if (attempt->job.started < attempt->job.size) {
        end_as_preempted(attempt, NULL);
        return;
    }
    enter(attempt, STAGE_STOPPING);
    attempt->sent_control_signal = signal_number != SIGUSR1;
    /* If somebody else has given the wrappers that signal, ours would be their second. */
    if (!attempt->sent_control_signal || !attempt->job.had_control_signal)
        starter_process_signal(&attempt->process,
                               attempt->sent_control_signal ? control_signal(attempt) : SIGUSR1);
}

/* A starter that has lost a wrapper sends SIGTERM to the rest, which looks like a request to stop.
 * It then exits within moments. So a stop that only wrappers tell of is doubted for that long, or
 * until all of them have answered. */
static bool doubts_stop(attempt_t *attempt, double elapsed_s)
{
    if (attempt->signalled_here || attempt->job.stop_signal != SIGTERM)
        return false;
    attempt->doubted_for_s += MIN(elapsed_s, LONGEST_COUNTED_GAP_S);
    return !job_all_signalled(&attempt->job) && attempt->doubted_for_s < STARTER_EXIT_WITHIN_S;
}

int attempt_open_signals(void)
{
    return signals_open_for_supervising();
}

bool attempt_pause(const attempt_plan_t *plan, double seconds)
{
    for (double until = clock_now() + seconds;;) {
        for (int signal_number; (signal_number = signals_next(plan->signals));) {
            if (signal_number == SIGTSTP)
                terminal_suspend(false);
            if (signal_asks_for_stop(signal_number)) {
                streams_hurry();
                if (plan->on_stop)
                    plan->on_stop(plan->data, signal_number == SIGQUIT);
                return false;
            }
        }
        if (clock_now() >= until)
            return true;
        if (plan->on_turn)
            plan->on_turn(plan->data);
        double left_s = fmax(fmin(until - clock_now(), QUIET_TICK_S), 0);
        poll(&(struct pollfd){plan->signals, POLLIN, 0}, 1, (int)(left_s * 1000) + 1);
    }
}

static void take_signal(attempt_t *attempt, int signal_number)
{
    if (signal_number == SIGTSTP) {
        double suspended_s = terminal_suspend(false);
        attempt->stage_began += suspended_s;
        attempt->last_turn += suspended_s;
        job_settle(&attempt->job);
    }
    if (!signal_asks_for_stop(signal_number))
        return;
    attempt->signalled_here = true;
    streams_hurry();
    bool at_once = signal_number == SIGQUIT || (signal_number == SIGINT && attempt->interrupts++);
    if (attempt->plan->on_stop)
        attempt->plan->on_stop(attempt->plan->data, at_once);
    if (at_once && attempt->stage <= STAGE_STOPPING) {
        end_as_preempted(attempt, "ending the job now");
    } else if (attempt->stage == STAGE_RUNNING) {
        terminal_say("%s: asking the job to stop%s", signal_name(signal_number).text,
                     signal_number == SIGINT ? "; Ctrl-C again ends it at once" : "");
        if (signal_number != control_signal(attempt))
            begin_stopping(attempt, signal_number);
        else if (attempt->stop_due == 0)
            attempt->stop_due = clock_now() + ANSWER_WITHIN_S;
    }
}

static void watch_running(attempt_t *attempt, double elapsed_s)
{
    job_t *job = &attempt->job;
    stall_level_t level = job_watch(job, elapsed_s);
    if (job->stop_signal) {
        if (job->started == job->size || !doubts_stop(attempt, elapsed_s))
            begin_stopping(attempt, job->stop_signal);
    } else if (attempt->stop_due > 0) {
        if (clock_now() >= attempt->stop_due)
            begin_stopping(attempt, SIGTERM);
    } else if (job->deserter >= 0) {
        attempt->outcome = outcome_of_desertion(job);
        begin_ending(attempt);
    } else if (level == STALL_TIMEOUT
               || (attempt->plan->may_restart && job->hang_timeout_s == 0
                   && job_silent_host(job, SILENT_HOST_S))) {
        /* The outcome is told only once the trial has been taken back, on that very storage. */
        if (!job->warned && stall_is_of_storage(job))
            stall_warn(job);
        attempt->outcome = outcome_of_hang(job);
        begin_ending(attempt);
    } else if (level == STALL_WARNING) {
        stall_warn(job);
    }
}

static void watch_stopping(attempt_t *attempt, double elapsed_s)
{
    const settings_t *settings = attempt->plan->settings;
    if (doubts_stop(attempt, elapsed_s))
        return;
    if (attempt->job.polls || attempt->job.saving || !isnan(settings->grace)) {
        attempt->saving_s += attempt->job.saving ? elapsed_s : 0;
        if (in_stage_s(attempt) >= settings_grace_with_saves_s(settings, attempt->saving_s)) {
            end_as_preempted(attempt, "the grace period is over; ending the job");
        } else if (in_stage_s(attempt) >= settings_grace_s(settings) && attempt->job.saving
                   && !attempt->told_of_save) {
            attempt->told_of_save = true;
            terminal_say("waiting for the job's save; Ctrl-C twice ends it at once");
        }
    } else if (in_stage_s(attempt) >= PROMPT_END_S
               && (attempt->job.stop_signal || in_stage_s(attempt) >= 4 * PROMPT_END_S)) {
        end_as_preempted(attempt, NULL);
    }
}

/* When its ssh to a host fails, such a starter waits for that host for ever. */
static bool has_unreached_host(attempt_t *attempt, double elapsed_s)
{
    if (attempt->plan->starter->kind->hangs_on_unreached_host
        && attempt->job.started < attempt->job.size && process_has_dead_child(attempt->process.pid))
        attempt->unreached_for_s += elapsed_s;
    return attempt->unreached_for_s > UNREACHED_FOR_S;
}

static void watch(attempt_t *attempt, double elapsed_s)
{
    job_t *job = &attempt->job;
    if (job->failed_rank >= 0) {
        attempt->failed_for_s += elapsed_s;
        if (!job_is_aborting(job) || attempt->failed_for_s > ABORT_TAKES_AT_MOST_S)
            begin_ending(attempt);
    } else if (job->ended == job->size) {
        /* Wrappers whose programs died of the stop signal stay until they are told to go. */
        if (outcome_of_clean_end(job->stop_reason).exit_status && !attempt->outcome.status) {
            attempt->outcome = outcome_of_clean_end(job->stop_reason);
            begin_ending(attempt);
        }
    } else if (has_unreached_host(attempt, elapsed_s)) {
        begin_ending(attempt);
    } else if (clock_now() >= attempt->plan->time_limit) {
        end_as_preempted(attempt, "the time limit is reached; ending the job");
    } else if (attempt->stage == STAGE_RUNNING) {
        watch_running(attempt, elapsed_s);
    } else {
        watch_stopping(attempt, elapsed_s);
    }
}

static void continue_ending(attempt_t *attempt)
{
    const job_t *job = &attempt->job;
    if (attempt->stage == STAGE_SIGNALLING
        && (job_all_signalled(job) || in_stage_s(attempt) > ANSWER_WITHIN_S))
        enter(attempt, STAGE_DRAINING);
    if (attempt->stage == STAGE_DRAINING
        && (job_all_drained(job) || in_stage_s(attempt) > SUPERVISOR_DRAIN_S))
        enter(attempt, STAGE_KILLING);
    if (attempt->stage == STAGE_KILLING && in_stage_s(attempt) > STARTER_EXIT_WITHIN_S)
        starter_process_signal(&attempt->process, SIGKILL);
}

static void pass_on_messages(attempt_t *attempt, double now)
{
    starter_process_t *process = &attempt->process;
    double hold_s =
        attempt->job.started < attempt->job.size ? HOLD_STARTUP_MESSAGES_S : HOLD_MESSAGES_S;
    if (process->messages.size == process->messages_shown)
        attempt->messages_since = now;
    else if (now - attempt->messages_since > hold_s && attempt->stage <= STAGE_STOPPING)
        starter_process_show_messages(process);
}

static void take_turn(attempt_t *attempt)
{
    const attempt_plan_t *plan = attempt->plan;
    /* While the job runs and says nothing, no deadline is near. */
    bool is_quiet = attempt->stage == STAGE_RUNNING && attempt->job.started == attempt->job.size
                    && attempt->job.failed_rank < 0 && !attempt->job.stalled
                    && clock_now() > attempt->process.last_heard + 2 * TICK_S
                    && clock_now() + QUIET_TICK_S < plan->time_limit;
    if (plan->on_turn)
        plan->on_turn(plan->data);
    starter_process_poll(&attempt->process, plan->signals, is_quiet ? QUIET_TICK_S : TICK_S);
    if (attempt->job.trial_dir && !attempt->told_of_trial && plan->on_trial) {
        attempt->told_of_trial = true;
        plan->on_trial(plan->data, attempt->job.trial_dir);
    }
    for (int signal_number; (signal_number = signals_next(plan->signals));)
        take_signal(attempt, signal_number);
    double now = clock_now();
    if (attempt->stage <= STAGE_STOPPING && !attempt->process.exited)
        watch(attempt, now - attempt->last_turn);
    continue_ending(attempt);
    pass_on_messages(attempt, now);
    if (attempt->job.trial_dir && attempt->stage <= STAGE_STOPPING && !plan->settings->quiet)
        live_view_update(&attempt->view, attempt->job.trial_dir);
    attempt->last_turn = now;
}

static outcome_t decide(attempt_t *attempt)
{
    const job_t *job = &attempt->job;
    starter_process_t *process = &attempt->process;
    const char *messages = buffer_text(&process->messages);
    if (job_is_aborting(job) && !job->is_ending)
        job->failure->exit_status = process->exit_status;
    if (job->failed_rank >= 0)
        return outcome_of_failed_rank(job);
    if (attempt->outcome.status)
        return attempt->outcome;
    if (job->ended == job->size && (process->exit_status == 0 || job->stop_reason)) {
        starter_process_show_messages(process);
        mismatch_warn(job);
        return outcome_of_clean_end(job->stop_reason);
    }
    /* A scheduler signals the starter as well as us, and wrappers that are not yet ready for it. */
    if (attempt->signalled_here
        || (job->stop_signal && job->started < job->size
            && process->exit_status == EXIT_SIGNAL_BASE + job->stop_signal))
        return outcome_of_clean_end(TRAIN_STOP_SIGNAL);
    return outcome_of_starter_exit(attempt->plan->starter, job, process->exit_status, messages);
}

static train_status_t launch(attempt_t *attempt)
{
    const attempt_plan_t *plan = attempt->plan;
    strings_auto_t command = {0}, variables = {0};
    TRY(launch_variables_make(plan->settings, plan->spec, plan->starter->kind->name, plan->command,
                              &variables));
    starter_command(plan->starter, &command, &variables);
    if (plan->starter->kind->prepare_run)
        plan->starter->kind->prepare_run(plan->starter, &variables, &attempt->scratch_dir);
    return starter_process_start(&attempt->process, &command, &variables);
}

outcome_t attempt_run(const attempt_plan_t *plan, bool *was_stopped)
{
    attempt_t attempt = {.plan = plan, .last_turn = clock_now(), .messages_since = clock_now()};
    job_init(&attempt.job, plan->starter->ranks, plan->settings);
    attempt.process = (starter_process_t){.job = &attempt.job, .output = plan->output};
    if (launch(&attempt) == TRAIN_OK) {
        while (!attempt.process.exited)
            take_turn(&attempt);
    } else {
        buffer_append_text(&attempt.process.messages, train_last_error());
        attempt.process.exit_status = EXIT_NOT_EXECUTABLE;
    }
    live_view_end(&attempt.view);
    outcome_t outcome = decide(&attempt);
    outcome_note_progress(&outcome, &attempt.job);
    if (!attempt.signalled_here)
        look_for_lost_host(&outcome, plan, &attempt.job, buffer_text(&attempt.process.messages));
    /* Programs also stop for the SIGTERM of a starter that has lost a rank. */
    bool lost_rank =
        outcome.failure && (attempt.job.failed_rank < 0 || outcome.failure->kind == FAILURE_HOST);
    *was_stopped = attempt.signalled_here
                   || (attempt.job.stop_reason
                       && !(lost_rank && attempt.job.stop_reason == TRAIN_STOP_SIGNAL));
    starter_process_free(&attempt.process);
    job_free(&attempt.job);
    if (attempt.scratch_dir.text[0])
        path_remove(attempt.scratch_dir.text);
    return outcome;
}
