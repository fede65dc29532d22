#include "wrapper/wrapper.h"

#include "base/clock.h"
#include "base/json.h"
#include "config/settings.h"
#include "placement/node_plan.h"
#include "platform/process.h"
#include "process/exit_status.h"
#include "process/spawn.h"
#include "starters/starter.h"
#include "tools/memory.h"
#include "wrapper/preload.h"
#include "wrapper/rank_reports.h"

#include <poll.h>
#include <unistd.h>

#define TICK_S 0.2
#define DRAIN_WITHIN_S 1.5

static void report(wrapper_t *wrapper, const char *event, json_t *details)
{
    json_object_set_new(or_die(details), "event", json_string(event));
    if (wrapper->program.shared && atomic_load(&wrapper->program.shared->step) >= 0)
        json_object_set_new(details, "step",
                            json_integer(atomic_load(&wrapper->program.shared->step)));
    wrapper->on_report(wrapper->data, details);
    json_decref(details);
}

static void read_output(wrapper_t *wrapper)
{
    program_read_output(&wrapper->program, wrapper->on_output, wrapper->data);
}

void wrapper_start(wrapper_t *wrapper, char *const *command)
{
    const int numbers[] = {SIGCHLD,
                           SIGTERM,
                           SIGINT,
                           SIGHUP,
                           SIGUSR1,
                           SIGUSR2,
                           SHARED_STATUS_SIGNAL,
                           starter_call_signal(wrapper->under_hydra)};
    wrapper->signals = signals_open(numbers, COUNT_OF(numbers));
    wrapper->parent = getppid();
    wrapper->pace =
        (pace_t){.timeout_s = json_get_number(wrapper->settings, "hang_timeout", 0), .step = -1};
    wrapper->last_turn = wrapper->last_heartbeat = clock_now();
    if (wrapper->place.local_rank < 0 || wrapper->place.local_rank >= wrapper->place.local_size) {
        wrapper->place.local_rank = 0;
        wrapper->place.local_size = 1;
    }
    char *settings = or_die(json_to_text(wrapper->settings));
    setenv(LAUNCH_SETTINGS_VARIABLE, settings, true);
    free(settings);
    if (!json_get_bool(wrapper->settings, "no_mpi_spans"))
        preload_mpi_spans();

    program_t *program = &wrapper->program;
    *program = (program_t){.streams = {-1, -1}, .ended = true, .exit_status = EXIT_USAGE};
    bool runs = node_plan_apply(wrapper->settings, &wrapper->place, wrapper->supervised) == TRAIN_OK
                && program_start(program, command, wrapper->supervised) == TRAIN_OK;
    json_t *cause = runs ? NULL : json_text(train_last_error());
    report(wrapper, "started", json_pack("{so}", "host", json_text(host_name().text)));
    if (runs)
        return;
    wrapper->failed = wrapper->told_of_end = true;
    report(wrapper, "ended",
           json_pack("{sb sb si so}", "failed", true, "hopeless", true, "exit_status",
                     program->exit_status, "message", cause));
}

static void ask_to_stop(wrapper_t *wrapper, int signal_number)
{
    shared_status_t *shared = wrapper->program.shared;
    /* Through the shared too, since the program may have replaced the library's handler. */
    bool had_it = shared && atomic_exchange(&shared->stop_signal, signal_number) == signal_number;
    if (!had_it)
        program_signal(&wrapper->program, signal_number);
    wrapper->stop_signal = signal_number;
    wrapper->told_of_stop = false;
}

void wrapper_drain(wrapper_t *wrapper)
{
    shared_status_t *shared = wrapper->program.shared;
    if (wrapper->drain_deadline > 0)
        return;
    wrapper->drain_deadline = clock_now() + DRAIN_WITHIN_S;
    if (!shared)
        return;
    atomic_store(&shared->drain_requested, true);
    condition_signal(&shared->wake_service);
    program_signal(&wrapper->program, SIGCONT);
}

static void take_signal(wrapper_t *wrapper, int signal_number)
{
    bool is_call =
        wrapper->supervised && signal_number == starter_call_signal(wrapper->under_hydra);
    if (signal_number == SIGUSR2 && !is_call)
        program_signal(&wrapper->program, SIGUSR2);
    else if (is_call && wrapper->supervisor_calls++)
        wrapper_drain(wrapper);
    else if (signal_number == SIGUSR1)
        ask_to_stop(wrapper, SIGUSR1);
    else if (signal_number == starter_end_signal(wrapper->under_hydra)
             && (wrapper->told_of_drain || wrapper->under_hydra))
        wrapper->dismissed = true;
    else if (signal_number != SIGCHLD && signal_number != SHARED_STATUS_SIGNAL)
        ask_to_stop(wrapper, SIGTERM);
}

static void follow_shared_status(wrapper_t *wrapper, shared_status_t *shared)
{
    if (!wrapper->told_of_trial && atomic_load(&shared->has_trial)) {
        wrapper->told_of_trial = true;
        if (shared->writes_trial)
            report(wrapper, "trial", json_pack("{ss}", "directory", shared->trial_dir.text));
    }
    if (!wrapper->stop_signal)
        wrapper->stop_signal = atomic_load(&shared->stop_signal);
    if (!wrapper->told_of_crash && atomic_load(&shared->crash_signal)) {
        wrapper->told_of_crash = wrapper->failed = true;
        /* At once, lest a rank that fails because of this one be heard first. */
        read_output(wrapper);
        report(wrapper, "crashed", describe_crash(&wrapper->program));
        report(wrapper, "traced", trace_crash(&wrapper->program));
        atomic_store(&shared->crash_examined, true);
    }
}

static bool is_drained(const wrapper_t *wrapper)
{
    const shared_status_t *shared = wrapper->program.shared;
    return wrapper->program.ended || atomic_load(&shared->drained)
           || atomic_load(&shared->phase) != PHASE_RUNNING
           || clock_now() >= wrapper->drain_deadline;
}

static void report_news(wrapper_t *wrapper)
{
    program_t *program = &wrapper->program;
    if (program->shared)
        follow_shared_status(wrapper, program->shared);
    if (program->aborting && !wrapper->told_of_crash) {
        wrapper->told_of_crash = wrapper->failed = true;
        report(wrapper, "crashed", describe_abort(program));
    }
    if (wrapper->stop_signal && !wrapper->told_of_stop) {
        wrapper->told_of_stop = true;
        report(wrapper, "signalled",
               json_pack("{si si sb}", "signal", wrapper->stop_signal, "calls",
                         wrapper->supervisor_calls, "polls",
                         program->shared && atomic_load(&program->shared->polls)));
    }
    if (program->ended && !wrapper->told_of_end) {
        wrapper->told_of_end = true;
        read_output(wrapper);
        json_t *ending = describe_end(program, wrapper->stop_signal);
        wrapper->failed |= json_get_bool(ending, "failed");
        report(wrapper, "ended", ending);
    }
    if (wrapper->drain_deadline > 0 && !wrapper->told_of_drain && is_drained(wrapper)) {
        wrapper->told_of_drain = true;
        read_output(wrapper);
        report(wrapper, "drained", json_object());
    }
}

static void watch_pace(wrapper_t *wrapper, double now)
{
    program_t *program = &wrapper->program;
    pace_t *pace = &wrapper->pace;
    bool advanced = pace_observe(pace, atomic_load(&program->shared->step),
                                 atomic_load(&program->shared->progress),
                                 MIN(now - wrapper->last_turn, LONGEST_COUNTED_GAP_S));
    stall_level_t level = pace_stall_level(pace);
    bool heartbeat_due =
        now - wrapper->last_heartbeat >= heartbeat_interval_s(pace->timeout_s, wrapper->place.size);
    if (level > wrapper->stall_level) {
        report(wrapper, "stalled", describe_stall(program, pace, level));
    } else if (level == STALL_NONE && (heartbeat_due || (advanced && wrapper->stall_level))) {
        report(wrapper, "alive", json_object());
        wrapper->last_heartbeat = now;
    }
    wrapper->stall_level = level;
    wrapper->last_turn = now;
}

void wrapper_turn(wrapper_t *wrapper, double longest_s)
{
    program_t *program = &wrapper->program;
    struct pollfd sources[] = {{wrapper->signals, POLLIN, 0},
                               {program->streams[CHANNEL_STDOUT], POLLIN, 0},
                               {program->streams[CHANNEL_STDERR], POLLIN, 0}};
    poll(sources, COUNT_OF(sources), (int)(1000 * MIN(longest_s, TICK_S)) + 1);
    for (int signal_number; (signal_number = signals_next(wrapper->signals));)
        take_signal(wrapper, signal_number);
    if (sources[1].revents || sources[2].revents)
        read_output(wrapper);
    program_reap(program);
    report_news(wrapper);

    double now = clock_now();
    if (now - wrapper->last_tick < TICK_S)
        return;
    wrapper->last_tick = now;
    /* Not by PR_SET_PDEATHSIG, which fires when the starter's forking thread ends. */
    wrapper->orphaned = getppid() != wrapper->parent;
    program_measure(program);
    if (!program->ended)
        watch_pace(wrapper, now);
}

void wrapper_finish(wrapper_t *wrapper)
{
    program_kill(&wrapper->program);
    read_output(wrapper);
    buffer_free(&wrapper->program.tail);
}
