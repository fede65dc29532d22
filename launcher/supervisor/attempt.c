/* One attempt: it runs the starter, and does what stages.c decides. */
#include "process/spawn.h"
#include "protocol/launch_variables.h"
#include "supervisor/stages.h"
#include "supervisor/starter_failure.h"
#include "supervisor/starter_process.h"
#include "supervisor/supervisor.h"
#include "ui/live_view.h"
#include "ui/streams.h"
#include "ui/terminal.h"

#include <poll.h>

#define TICK_S 0.1
#define QUIET_TICK_S 0.5
/* The starter's words wait this long, in case they turn out to be about a failure that we explain.
 */
#define HOLD_MESSAGES_S 0.5
#define HOLD_STARTUP_MESSAGES_S 20.0

typedef struct attempt {
    const attempt_plan_t *plan;
    job_t job;
    starter_process_t process;
    live_view_t view;
    path_t scratch_dir;
    stages_t stages;
    double last_turn, messages_since;
    bool told_of_trial;
    outcome_t outcome; /* its status is unknown until there is one */
} attempt_t;

static void signal_starter(const attempt_t *attempt, int signal_number)
{
    if (signal_number)
        starter_process_signal(&attempt->process, signal_number);
}

static outcome_t preempt(const char *why)
{
    terminal_say("%s", why);
    return outcome_of_clean_end(TRAIN_STOP_SIGNAL);
}

static void carry_out(attempt_t *attempt, verdict_t verdict)
{
    const job_t *job = &attempt->job;
    switch (verdict) {
    case VERDICT_WAIT:
        return;
    case VERDICT_WARN_OF_STALL:
        stall_warn(job);
        return;
    case VERDICT_TELL_OF_SAVE:
        terminal_say("waiting for the job's save; Ctrl-C twice ends it at once");
        return;
    case VERDICT_STOP:
        signal_starter(attempt, stages_begin_stopping(&attempt->stages, clock_now()));
        return;
    case VERDICT_FAILED: /* the starter's exit has yet to complete the outcome */
        break;
    case VERDICT_DESERTED:
        attempt->outcome = outcome_of_desertion(job);
        break;
    case VERDICT_HUNG:
        /* The outcome is told only once the trial has been taken back, on that very storage. */
        if (!job->warned && stall_is_of_storage(job))
            stall_warn(job);
        attempt->outcome = outcome_of_hang(job);
        break;
    case VERDICT_HAS_STOPPED:
        attempt->outcome = outcome_of_clean_end(job->stop_reason);
        break;
    case VERDICT_PREEMPTED:
        attempt->outcome = outcome_of_clean_end(TRAIN_STOP_SIGNAL);
        break;
    case VERDICT_PREEMPTED_AT_ONCE:
        attempt->outcome = preempt("ending the job now");
        break;
    case VERDICT_GRACE_IS_OVER:
        attempt->outcome = preempt("the grace period is over; ending the job");
        break;
    case VERDICT_OUT_OF_TIME:
        attempt->outcome = preempt("the time limit is reached; ending the job");
        break;
    }
    signal_starter(attempt, stages_begin_ending(&attempt->stages, clock_now()));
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
    stages_t *stages = &attempt->stages;
    if (signal_number == SIGTSTP) {
        double suspended_s = terminal_suspend(false);
        stages_skip(stages, suspended_s);
        attempt->last_turn += suspended_s;
    }
    if (!signal_asks_for_stop(signal_number))
        return;
    streams_hurry();
    bool at_once = stages_signal_is_urgent(stages, signal_number);
    if (attempt->plan->on_stop)
        attempt->plan->on_stop(attempt->plan->data, at_once);
    if (!at_once && stages->stage == STAGE_RUNNING)
        terminal_say("%s: asking the job to stop%s", signal_name(signal_number).text,
                     signal_number == SIGINT ? "; Ctrl-C again ends it at once" : "");
    carry_out(attempt, stages_take_signal(stages, signal_number, clock_now()));
}

/* When its ssh to a host fails, such a starter waits for that host for ever. */
static bool has_unreached_host(const attempt_t *attempt)
{
    return attempt->plan->starter->kind->hangs_on_unreached_host
           && attempt->job.started < attempt->job.size
           && process_has_dead_child(attempt->process.pid);
}

static void continue_ending(attempt_t *attempt)
{
    stage_t before;
    do {
        before = attempt->stages.stage;
        signal_starter(attempt, stages_continue_ending(&attempt->stages, clock_now()));
    } while (attempt->stages.stage != before);
}

static void pass_on_messages(attempt_t *attempt, double now)
{
    starter_process_t *process = &attempt->process;
    double hold_s =
        attempt->job.started < attempt->job.size ? HOLD_STARTUP_MESSAGES_S : HOLD_MESSAGES_S;
    if (process->messages.size == process->messages_shown)
        attempt->messages_since = now;
    else if (now - attempt->messages_since > hold_s && !stages_are_ending(&attempt->stages))
        starter_process_show_messages(process);
}

static void act_on_scan(attempt_t *attempt)
{
    trial_status_t verdict = scan_tend(attempt->plan->scan);
    job_t *job = &attempt->job;
    if (!job->trial_dir)
        string_assign(&job->trial_dir, scan_directory(attempt->plan->scan));
    if (!verdict || stages_are_ending(&attempt->stages) || attempt->process.exited
        || job->ended == job->size)
        return;
    /* The guard's own failure is in the record, and takes the place of this one. */
    attempt->outcome = verdict == TRIAL_STOPPED
                           ? outcome_of_clean_end(TRAIN_STOP_SWEEP)
                           : (outcome_t){.status = TRIAL_FAILED, .exit_status = EXIT_FAILURE};
    signal_starter(attempt, stages_begin_ending(&attempt->stages, clock_now()));
}

static void take_turn(attempt_t *attempt)
{
    const attempt_plan_t *plan = attempt->plan;
    /* While the job runs and says nothing, no deadline is near. */
    bool is_quiet = attempt->stages.stage == STAGE_RUNNING
                    && attempt->job.started == attempt->job.size && attempt->job.failed_rank < 0
                    && !attempt->job.stalled
                    && clock_now() > attempt->process.last_heard + 2 * TICK_S
                    && clock_now() + QUIET_TICK_S < plan->time_limit;
    if (plan->on_turn)
        plan->on_turn(plan->data);
    starter_process_poll(&attempt->process, plan->signals, is_quiet ? QUIET_TICK_S : TICK_S);
    if (plan->scan)
        act_on_scan(attempt);
    if (attempt->job.trial_dir && !attempt->told_of_trial && plan->on_trial) {
        attempt->told_of_trial = true;
        plan->on_trial(plan->data, attempt->job.trial_dir);
    }
    for (int signal_number; (signal_number = signals_next(plan->signals));)
        take_signal(attempt, signal_number);
    double now = clock_now();
    if (!stages_are_ending(&attempt->stages) && !attempt->process.exited)
        carry_out(attempt, stages_watch(&attempt->stages, now, now - attempt->last_turn,
                                        has_unreached_host(attempt)));
    live_stacks_serve(&attempt->job);
    continue_ending(attempt);
    pass_on_messages(attempt, now);
    if (attempt->job.trial_dir && !stages_are_ending(&attempt->stages) && !plan->settings->quiet)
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
    if (attempt->stages.signalled_here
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
    attempt.process =
        (starter_process_t){.job = &attempt.job, .output = plan->output, .scan = plan->scan};
    attempt.stages = (stages_t){.job = &attempt.job,
                                .settings = plan->settings,
                                .control_signal = plan->starter->kind->control_signal,
                                .end_signal = plan->starter->kind->end_signal,
                                .time_limit = plan->time_limit,
                                .may_restart = plan->may_restart};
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
    if (!attempt.stages.signalled_here)
        look_for_lost_host(&outcome, plan, &attempt.job, buffer_text(&attempt.process.messages));
    /* Programs also stop for the SIGTERM of a starter that has lost a rank. */
    bool lost_rank =
        outcome.failure && (attempt.job.failed_rank < 0 || outcome.failure->kind == FAILURE_HOST);
    *was_stopped = attempt.stages.signalled_here
                   || (attempt.job.stop_reason
                       && !(lost_rank && attempt.job.stop_reason == TRAIN_STOP_SIGNAL));
    starter_process_free(&attempt.process);
    job_free(&attempt.job);
    if (attempt.scratch_dir.text[0])
        path_remove(attempt.scratch_dir.text);
    return outcome;
}
