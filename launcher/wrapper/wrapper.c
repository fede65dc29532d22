#include "wrapper/wrapper.h"

#include "placement/node_plan.h"
#include "platform/process.h"
#include "process/preload.h"
#include "process/spawn.h"
#include "protocol/survivors.h"
#include "site/open_mpi_parameters.h"
#include "tools/memory.h"

#include <poll.h>

#define PAUSE_REPORTS_PER_S 20.0 /* in the whole job */
#define PAUSE_REPORTS_AT_ONCE 4
/* Only the post-mortem of a killed rank uses it, and it costs more than all else in a tick. */
#define MEASURE_EVERY_S 1.0
#define LEAST_STORAGE_STALL_S (4 * WRAPPER_TICK_S)

#define RELINK_NOTICE \
    "trainrun: relink the program with libtrain " TRAIN_VERSION ". Until then its hangs go " \
    "unnoticed, its failures lack detail, and a sweep cannot stop it early\n"

#define SILENCE_NOTICE \
    "trainrun: --hang-timeout cannot watch rank 0, until it prints something or calls libtrain\n"

static bool carries_flight_record(report_event_t event)
{
    return event == REPORT_STALLED || event == REPORT_WAITING || event == REPORT_PAUSED
           || event == REPORT_EXAMINED || event == REPORT_CRASHED || event == REPORT_ENDED
           || event == REPORT_DRAINED;
}

/* Here, since some are known only to this rank. */
static void hide_secrets(const program_t *program, json_t *report)
{
    static const char *const parts[] = {"circumstances", "flight"};
    if (program->shared)
        secrets_note_shared(&program->shared->secrets);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        or_die(secrets_hide_inside(json_object_get(report, parts[i]), TEXT_IS_PROSE) ? report
                                                                                     : NULL);
}

/* Clears it. */
static void send_report(wrapper_t *wrapper, report_t report)
{
    report.step = wrapper->program.shared ? atomic_load(&wrapper->program.shared->step) : -1;
    wrapper->failed |= report.failed;
    if (carries_flight_record(report.event))
        report.flight = flight_read(&wrapper->program, wrapper->place.size);
    json_auto_t *object = or_die(schema_to_json(&report_schema, &report));
    if (report.circumstances || report.flight)
        hide_secrets(&wrapper->program, object);
    wrapper->on_report(wrapper->data, object);
    schema_clear(&report_schema, &report);
}

static void read_output(wrapper_t *wrapper)
{
    program_read_output(&wrapper->program, wrapper->on_output, wrapper->data);
    if (wrapper->program.last_words.has_other_library && wrapper->place.rank == 0
        && !wrapper->told_to_relink) {
        wrapper->told_to_relink = true;
        wrapper->on_output(wrapper->data, CHANNEL_STDERR, RELINK_NOTICE, strlen(RELINK_NOTICE));
    }
}

static void prepare_mpi(const wrapper_t *wrapper)
{
    const settings_t *settings = wrapper->settings;
    if (settings->no_mpi_spans)
        preload_remove(LOOPBACK_LIBRARY); /* the program may be one that can load neither */
    else
        preload_add(MPI_SPANS_LIBRARY);
    /* The program may start MPI itself. Without an mpirun, only the library can find the site's
     * files. */
    path_t mpirun;
    if (launched_rank_fills_one_node(&wrapper->place)
        && program_find(settings->mpirun ? settings->mpirun : DEFAULT_MPIRUN, &mpirun) == TRAIN_OK)
        mpi_leave_out_tcp(starter_prefix(mpirun.text).text);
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
                           wrapper->starter ? wrapper->starter->control_signal : SIGUSR2};
    /* These may be a supervisor's orders, whatever the way to this host has done with them. */
    if (wrapper->starter) {
        signal(SIGINT, SIG_DFL);
        signal(SIGQUIT, SIG_DFL);
    }
    wrapper->signals = signals_open(numbers, COUNT_OF(numbers));
    /* For the program to inherit. We still get it, being blocked: one starter ends jobs with it. */
    if (wrapper->ignores_interrupt)
        signal(SIGINT, SIG_IGN);
    wrapper->parent = getppid();
    wrapper->pace = (pace_t){.timeout_s = wrapper->settings->hang_timeout, .step = -1};
    wrapper->last_turn = wrapper->last_heartbeat = clock_now();

    AUTO_FREE char *settings = or_die(launch_to_text(wrapper->settings, wrapper->spec));
    setenv(LAUNCH_VARIABLE, settings, true);
    if (wrapper->settings->no_signal_handlers)
        setenv(NO_HANDLERS_VARIABLE, "1", true);
    prepare_mpi(wrapper);

    if (wrapper->place.local_rank <= 0)
        wrapper->survivor_mark =
            survivor_mark_path(wrapper->spec->survivors_dir, wrapper->place.rank);
    program_t *program = &wrapper->program;
    *program = (program_t){.streams = {-1, -1}, .ended = true, .exit_status = EXIT_USAGE};
    bool runs = node_plan_apply(wrapper->settings, wrapper->spec, &wrapper->place, wrapper->starter)
                    == TRAIN_OK
                && program_start(program, command, wrapper->starter, wrapper->survivor_mark.text)
                       == TRAIN_OK;
    if (runs)
        output_watch_open(&program->watch, wrapper->settings, program->shared);
    failure_t *cause = runs ? NULL : or_die(schema_create(&failure_schema, NULL));
    if (cause)
        string_assign(&cause->message, train_last_error());
    send_report(wrapper, (report_t){.event = REPORT_STARTED,
                                    .host = or_die(string_copy(host_name().text)),
                                    .marks_survival = *wrapper->survivor_mark.text});
    if ((wrapper->told_of_end = cause))
        send_report(wrapper, (report_t){.event = REPORT_ENDED,
                                        .failed = true,
                                        .is_permanent = true,
                                        .failed_to_start = true,
                                        .exit_status = program->exit_status,
                                        .circumstances = cause});
}

static void ask_to_stop(wrapper_t *wrapper, int signal_number)
{
    shared_status_t *shared = wrapper->program.shared;
    /* Through the shared status too, since the program may have replaced the library's handler. */
    bool had_it = shared && atomic_exchange(&shared->stop_signal, signal_number) == signal_number;
    if (shared && atomic_load(&shared->stops_unguarded)
        && program_would_die_of(&wrapper->program, signal_number)) {
        atomic_store(&shared->stop_unnoticed, true);
        condition_signal(&shared->wake_service);
    } else if (!had_it) {
        program_signal(&wrapper->program, signal_number);
    }
    wrapper->stop_signal = signal_number;
    wrapper->told_of_stop = false;
}

void wrapper_drain(wrapper_t *wrapper)
{
    shared_status_t *shared = wrapper->program.shared;
    if (wrapper->drain_deadline > 0)
        return;
    wrapper->drain_deadline = clock_now() + WRAPPER_DRAIN_S;
    if (!shared)
        return;
    atomic_store(&shared->drain_requested, true);
    condition_signal(&shared->wake_service);
    program_signal(&wrapper->program, SIGCONT);
}

static void take_signal(wrapper_t *wrapper, int signal_number)
{
    const starter_kind_t *starter = wrapper->starter;
    bool is_control = starter && signal_number == starter->control_signal;
    if (signal_number == SIGUSR2 && !is_control)
        program_signal(&wrapper->program, SIGUSR2);
    else if (is_control && wrapper->control_signals++)
        wrapper_drain(wrapper);
    else if (signal_number == SIGUSR1)
        ask_to_stop(wrapper, SIGUSR1);
    else if (signal_number == (starter ? starter->end_signal : SIGTERM)
             && (wrapper->told_of_drain || (starter && starter->end_signal_is_only_ours)))
        wrapper->dismissed = true;
    else if (signal_number != SIGCHLD && signal_number != SHARED_STATUS_SIGNAL
             && (signal_number != SIGINT || !wrapper->ignores_interrupt))
        ask_to_stop(wrapper, SIGTERM);
}

static void follow_shared_status(wrapper_t *wrapper, shared_status_t *shared)
{
    if (!wrapper->told_of_trial && atomic_load(&shared->has_trial)) {
        wrapper->told_of_trial = true;
        if (shared->writes_trial)
            send_report(wrapper,
                        (report_t){.event = REPORT_TRIAL,
                                   .directory = or_die(string_copy(shared->trial_dir.text))});
    }
    if (!wrapper->stop_signal)
        wrapper->stop_signal = atomic_load(&shared->stop_signal);
    if (!wrapper->told_of_crash && atomic_load(&shared->crash_signal)) {
        wrapper->told_of_crash = true;
        /* At once, lest a rank that fails because of this one be heard first. */
        read_output(wrapper);
        send_report(wrapper, describe_crash(&wrapper->program));
        send_report(wrapper, trace_crash(&wrapper->program));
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
        wrapper->told_of_crash = true;
        /* On a busy host, reading the stack may take longer than the starter leaves us. */
        send_report(wrapper, describe_abort(program));
        send_report(wrapper, trace_crash(program));
    }
    bool is_saving = program->shared && !program->ended && atomic_load(&program->shared->is_saving);
    if (wrapper->stop_signal && (!wrapper->told_of_stop || is_saving != wrapper->told_is_saving)) {
        wrapper->told_is_saving = is_saving;
        wrapper->told_of_stop = true;
        send_report(wrapper,
                    (report_t){.event = REPORT_SIGNALLED,
                               .signal = wrapper->stop_signal,
                               .control_signals = wrapper->control_signals,
                               .is_saving = is_saving,
                               .polls = program->shared && atomic_load(&program->shared->polls)});
    }
    if (program->ended && !wrapper->told_of_end) {
        wrapper->told_of_end = true;
        read_output(wrapper);
        send_report(wrapper, describe_end(program, wrapper->stop_signal));
    }
    if (wrapper->drain_deadline > 0 && !wrapper->told_of_drain && is_drained(wrapper)) {
        wrapper->told_of_drain = true;
        read_output(wrapper);
        send_report(wrapper, (report_t){.event = REPORT_DRAINED});
    }
}

static void watch_pace(wrapper_t *wrapper, double now)
{
    program_t *program = &wrapper->program;
    pace_t *pace = &wrapper->pace;
    double elapsed_s = MIN(now - wrapper->last_turn, LONGEST_COUNTED_GAP_S);
    bool advanced = pace_observe(pace, atomic_load(&program->shared->step),
                                 atomic_load(&program->shared->progress), elapsed_s);
    wrapper->in_storage_s = program_is_in_storage(program) ? wrapper->in_storage_s + elapsed_s : 0;
    stall_level_t level = pace_stall_level(pace);
    bool heartbeat_due =
        now - wrapper->last_heartbeat >= heartbeat_interval_s(pace->timeout_s, wrapper->place.size);
    if (level > wrapper->stall_level) {
        send_report(wrapper, (report_t){.event = REPORT_EXAMINING});
        report_t stall = describe_stall(program, pace, level);
        /* The library's threads make brief calls all the time. */
        stall.waits_for_storage =
            wrapper->in_storage_s >= MAX(pace->still_s / 2, LEAST_STORAGE_STALL_S);
        send_report(wrapper, stall);
    } else if (heartbeat_due || (advanced && wrapper->stall_level)) {
        send_report(wrapper,
                    (report_t){.event = level == STALL_NONE ? REPORT_ALIVE : REPORT_STILL});
        wrapper->last_heartbeat = now;
    }
    if (level >= STALL_TIMEOUT && pace->still_s >= LEAST_STALL_WARNING_S && wrapper->place.rank == 0
        && !wrapper->told_of_silence && atomic_load(&program->shared->phase) == PHASE_UNKNOWN
        && !output_watch_has_begun(&program->watch)) {
        wrapper->told_of_silence = true;
        wrapper->on_output(wrapper->data, CHANNEL_STDERR, SILENCE_NOTICE, strlen(SILENCE_NOTICE));
    }
    wrapper->stall_level = level;
    wrapper->last_turn = now;
}

static void watch_waiting(wrapper_t *wrapper, double elapsed_s)
{
    program_t *program = &wrapper->program;
    const shared_status_t *shared = program->shared;
    if (atomic_load(&shared->has_failed) && atomic_load(&shared->drained) && !wrapper->failed) {
        wrapper->failed_for_s += elapsed_s;
        if (wrapper->failed_for_s >= FAILED_RANK_EXIT_S)
            send_report(wrapper, describe_lingering_failure(program));
        return;
    }
    /* In this order, since its counts are final once it is finalizing. */
    bool finalizing = atomic_load(&shared->call) == CALL_FINALIZE;
    collective_counts_t counts = shared_status_collectives(shared);
    bool is_same =
        finalizing == wrapper->finalizing && collective_counts_equal(counts, wrapper->collectives);
    wrapper->finalizing = finalizing;
    wrapper->collectives = counts;
    wrapper->waiting_s = is_same ? wrapper->waiting_s + elapsed_s : 0;
    wrapper->told_of_wait &= is_same;
    if (wrapper->told_of_wait || wrapper->waiting_s < DESERTED_COLLECTIVE_S
        || !wrapper->told_of_trial || atomic_load(&shared->phase) != PHASE_RUNNING
        || !(finalizing || collective_is_open(counts)))
        return;
    wrapper->told_of_wait = true;
    send_report(wrapper, describe_wait(program, counts, finalizing));
}

/* After a fatal error of MPI's the starter kills every wrapper, with no time to ask them. */
static void watch_for_pause(wrapper_t *wrapper, double now)
{
    uint64_t calls = flight_count_calls(&wrapper->program);
    double interval_s = MAX(wrapper->place.size / PAUSE_REPORTS_PER_S, 2 * WRAPPER_TICK_S);
    if (calls == wrapper->calls_seen && calls != wrapper->calls_told
        && now >= wrapper->next_pause_report) {
        wrapper->calls_told = calls;
        wrapper->next_pause_report =
            MAX(wrapper->next_pause_report, now - PAUSE_REPORTS_AT_ONCE * interval_s) + interval_s;
        send_report(wrapper, (report_t){.event = REPORT_PAUSED});
    }
    wrapper->calls_seen = calls;
}

void wrapper_turn(wrapper_t *wrapper, double longest_s)
{
    program_t *program = &wrapper->program;
    struct pollfd sources[] = {{wrapper->signals, POLLIN, 0},
                               {program->streams[CHANNEL_STDOUT], POLLIN, 0},
                               {program->streams[CHANNEL_STDERR], POLLIN, 0}};
    poll(sources, COUNT_OF(sources), (int)(1000 * MIN(longest_s, WRAPPER_TICK_S)) + 1);
    for (int signal_number; (signal_number = signals_next(wrapper->signals));)
        take_signal(wrapper, signal_number);
    if (sources[1].revents || sources[2].revents)
        read_output(wrapper);
    program_reap(program);
    report_news(wrapper);

    double now = clock_now();
    if (now - wrapper->last_tick < WRAPPER_TICK_S)
        return;
    wrapper->last_tick = now;
    /* Not by PR_SET_PDEATHSIG, which fires when the starter's forking thread ends. */
    wrapper->orphaned = getppid() != wrapper->parent;
    if (now >= wrapper->next_measure) {
        program_measure(program);
        wrapper->next_measure = now + MEASURE_EVERY_S;
    }
    if (program->ended)
        return;
    watch_waiting(wrapper, MIN(now - wrapper->last_turn, LONGEST_COUNTED_GAP_S));
    watch_pace(wrapper, now);
    if (wrapper->examinations != atomic_load(&program->shared->examinations)) {
        wrapper->examinations = atomic_load(&program->shared->examinations);
        send_report(wrapper, (report_t){.event = REPORT_EXAMINING});
        send_report(wrapper, describe_on_request(program, &wrapper->pace));
    }
    if (wrapper->starter)
        watch_for_pause(wrapper, now);
}

void wrapper_finish(wrapper_t *wrapper)
{
    if (wrapper->orphaned || wrapper->dismissed)
        survivor_leave_mark(wrapper->survivor_mark.text);
    program_kill(&wrapper->program);
    read_output(wrapper);
    output_watch_close(&wrapper->program.watch);
    buffer_free(&wrapper->program.tail);
}
