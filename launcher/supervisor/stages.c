#include "supervisor/stages.h"

#include "store/record/record.h"
#include "watchdog/lost_host.h"

/* For a program that does not poll: time for its own signal handler. */
#define PROMPT_END_S 0.4
#define ANSWER_WITHIN_S 0.5
#define UNREACHED_FOR_S 1.0
#define SILENT_HOST_S 30.0
#define STARTER_EXIT_WITHIN_S 3.0

static void enter(stages_t *self, stage_t stage, double now)
{
    self->stage = stage;
    self->stage_began = now;
    self->job->is_being_killed = stage == STAGE_KILLING;
}

static verdict_t stop_for(stages_t *self, int signal_number)
{
    self->stop_signal = signal_number;
    return self->job->started < self->job->size ? VERDICT_PREEMPTED : VERDICT_STOP;
}

bool stages_signal_is_urgent(const stages_t *stages, int signal_number)
{
    return signal_number == SIGQUIT || (signal_number == SIGINT && stages->was_interrupted);
}

verdict_t stages_take_signal(stages_t *stages, int signal_number, double now)
{
    bool is_urgent = stages_signal_is_urgent(stages, signal_number);
    stages->signalled_here = true;
    stages->was_interrupted |= signal_number == SIGINT;
    if (is_urgent && !stages_are_ending(stages))
        return VERDICT_PREEMPTED_AT_ONCE;
    if (stages->stage != STAGE_RUNNING)
        return VERDICT_WAIT;
    if (signal_number != stages->control_signal)
        return stop_for(stages, signal_number);
    if (stages->stop_due == 0)
        stages->stop_due = now + ANSWER_WITHIN_S;
    return VERDICT_WAIT;
}

/* Only some wrappers tell of it, and the others have not answered. */
static bool stop_is_unconfirmed(const stages_t *self)
{
    return !self->signalled_here && self->job->stop_signal == SIGTERM
           && !job_all_signalled(self->job);
}

/* A starter that has lost a wrapper sends SIGTERM to the rest, which looks like a request to stop.
 * It then exits within moments. So a stop that only wrappers tell of is doubted for that long, or
 * until all of them have answered. */
static bool doubts_stop(stages_t *self, double elapsed_s)
{
    if (!stop_is_unconfirmed(self))
        return false;
    self->doubted_for_s += MIN(elapsed_s, LONGEST_COUNTED_GAP_S);
    return self->doubted_for_s < STARTER_EXIT_WITHIN_S;
}

static verdict_t watch_running(stages_t *self, double now, double elapsed_s)
{
    job_t *job = self->job;
    stall_level_t level = job_watch(job, elapsed_s);
    if (job->stop_signal)
        return job->started == job->size || !doubts_stop(self, elapsed_s)
                   ? stop_for(self, job->stop_signal)
                   : VERDICT_WAIT;
    if (self->stop_due > 0)
        return now >= self->stop_due ? stop_for(self, SIGTERM) : VERDICT_WAIT;
    if (job->deserter >= 0)
        return VERDICT_DESERTED;
    if (level == STALL_TIMEOUT
        || (self->may_restart && job->hang_timeout_s == 0 && job_silent_host(job, SILENT_HOST_S)))
        return VERDICT_HUNG;
    return level == STALL_WARNING ? VERDICT_WARN_OF_STALL : VERDICT_WAIT;
}

static verdict_t watch_stopping(stages_t *self, double now, double elapsed_s)
{
    const job_t *job = self->job;
    double stopping_s = now - self->stage_began;
    if (doubts_stop(self, elapsed_s))
        return VERDICT_WAIT;
    if (!job->polls && !job->saving && isnan(self->settings->grace))
        return stopping_s >= (job->stop_signal ? 1 : 4) * PROMPT_END_S ? VERDICT_PREEMPTED
                                                                       : VERDICT_WAIT;
    self->saving_s += job->saving ? elapsed_s : 0;
    if (stopping_s >= settings_grace_with_saves_s(self->settings, self->saving_s))
        return VERDICT_GRACE_IS_OVER;
    if (stopping_s < settings_grace_s(self->settings) || !job->saving || self->told_of_save)
        return VERDICT_WAIT;
    self->told_of_save = true;
    return VERDICT_TELL_OF_SAVE;
}

verdict_t stages_watch(stages_t *stages, double now, double elapsed_s, bool has_unreached_host)
{
    const job_t *job = stages->job;
    if (job->failed_rank >= 0) {
        stages->failed_for_s += elapsed_s;
        return job_is_aborting(job) && stages->failed_for_s <= ABORT_TAKES_AT_MOST_S
                   ? VERDICT_WAIT
                   : VERDICT_FAILED;
    }
    /* Wrappers whose programs died of the stop signal stay until they are told to go. */
    if (job->ended == job->size)
        return trial_status_after(job->stop_reason) == TRIAL_PREEMPTED ? VERDICT_HAS_STOPPED
                                                                       : VERDICT_WAIT;
    stages->unreached_for_s += has_unreached_host ? elapsed_s : 0;
    if (stages->unreached_for_s > UNREACHED_FOR_S)
        return VERDICT_FAILED;
    if (now >= stages->time_limit)
        return VERDICT_OUT_OF_TIME;
    if (stages->stage == STAGE_RUNNING)
        return watch_running(stages, now, elapsed_s);
    verdict_t verdict = watch_stopping(stages, now, elapsed_s);
    /* A starter that has sent SIGTERM for a lost host may also hang, waiting for that host. */
    bool gives_up = verdict == VERDICT_PREEMPTED || verdict == VERDICT_GRACE_IS_OVER;
    return gives_up && stop_is_unconfirmed(stages) ? VERDICT_FAILED : verdict;
}

int stages_begin_stopping(stages_t *stages, double now)
{
    enter(stages, STAGE_STOPPING, now);
    if (stages->stop_signal == SIGUSR1)
        return SIGUSR1;
    stages->sent_control_signal = true;
    /* If somebody else has given the wrappers that signal, ours would be their second. */
    return stages->job->had_control_signal ? 0 : stages->control_signal;
}

int stages_begin_ending(stages_t *stages, double now)
{
    job_t *job = stages->job;
    job->is_ending = true;
    /* Open MPI 5 takes a signal during start-up badly, and ranks have nothing to save by then. */
    if (job->started < job->size || job->ended == job->size) {
        enter(stages, STAGE_KILLING, now);
        return stages->end_signal;
    }
    enter(stages, STAGE_SIGNALLING, now);
    return stages->sent_control_signal ? 0 : stages->control_signal;
}

int stages_continue_ending(stages_t *stages, double now)
{
    double in_stage_s = now - stages->stage_began;
    if (stages->stage == STAGE_SIGNALLING
        && (job_all_signalled(stages->job) || in_stage_s > ANSWER_WITHIN_S)) {
        enter(stages, STAGE_DRAINING, now);
        return stages->control_signal;
    }
    if (stages->stage == STAGE_DRAINING
        && (job_all_drained(stages->job) || in_stage_s > SUPERVISOR_DRAIN_S)) {
        enter(stages, STAGE_KILLING, now);
        return stages->end_signal;
    }
    return stages->stage == STAGE_KILLING && in_stage_s > STARTER_EXIT_WITHIN_S ? SIGKILL : 0;
}

void stages_skip(stages_t *stages, double suspended_s)
{
    stages->stage_began += suspended_s;
    job_settle(stages->job);
}
