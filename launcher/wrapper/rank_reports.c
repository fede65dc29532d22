#include "platform/gpu/vendor.h"
#include "platform/process.h"
#include "process/spawn.h"
#include "tools/memory.h"
#include "wrapper/wrapper.h"

/* Frees the stacks, which may be NULL. */
static failure_t *describe_circumstances(const program_t *program, stacks_t *stacks)
{
    failure_t *facts = or_die(schema_create(&failure_schema, NULL));
    open_spans_t spans = span_table_describe(&program->shared->spans, false);
    string_assign(&facts->span, spans.text[0] ? spans.text : NULL);
    facts->memory_bytes = (int64_t)program->resident_bytes;
    facts->peak_memory_bytes = (int64_t)program->peak_bytes;
    if (atomic_load(&program->shared->has_failed))
        string_assign(&facts->message, shared_status_failure(program->shared).text);
    program_last_lines(program, &facts->last_lines);
    if (stacks && stacks->text.size)
        facts->backtrace = buffer_take(&stacks->text);
    if (stacks)
        buffer_free(&stacks->text);
    return facts;
}

static path_t gpu_advice(const char *message)
{
    buffer_auto_t list = {0};
    return path_format("%.900s. This rank sees %d GPU(s), counted from 0: choose its device with "
                       "train_get_gpu, or give --gpu-visibility trial to choose by LOCAL_RANK",
                       message ? message : ABSENT_GPU_WORDS, gpu_list_own(&list));
}

/* Adds to a failure what the program's stderr tells of it. */
static report_t with_last_words(const program_t *program, report_t report)
{
    const shared_status_t *shared = program->shared;
    path_t cause =
        last_words_cause(&program->last_words, report.exit_status, atomic_load(&shared->step));
    if (*cause.text && !report.circumstances->message)
        string_assign(&report.circumstances->message, cause.text);
    if (program->last_words.names_absent_gpu)
        string_assign(&report.circumstances->message,
                      gpu_advice(report.circumstances->message).text);
    report.failed_to_start |= program->last_words.lacks_pmix;
    report.is_permanent |= program->last_words.lacks_pmix;
    return report;
}

report_t describe_crash(program_t *program)
{
    int signal_number = atomic_load(&program->shared->crash_signal);
    program_measure(program);
    report_t report = {.event = REPORT_CRASHED,
                       .failed = true,
                       .signal = signal_number,
                       .exit_status = EXIT_SIGNAL_BASE + signal_number,
                       .circumstances = describe_circumstances(program, NULL)};
    return with_last_words(program, report);
}

report_t trace_crash(const program_t *program)
{
    stacks_t stacks;
    stacks_read(program_main_process(program), atomic_load(&program->shared->crash_thread),
                &stacks);
    atomic_store(&program->shared->crash_traced, stacks.text.size > 0);
    return (report_t){.event = REPORT_TRACED,
                      .circumstances = describe_circumstances(program, &stacks)};
}

report_t describe_abort(program_t *program)
{
    program_measure(program);
    report_t report = {.event = REPORT_CRASHED,
                       .failed = true,
                       .aborted = true,
                       .circumstances = describe_circumstances(program, NULL)};
    return with_last_words(program, report);
}

report_t describe_lingering_failure(const program_t *program)
{
    return (report_t){.event = REPORT_CRASHED,
                      .failed = true,
                      .is_permanent = atomic_load(&program->shared->is_hopeless),
                      .circumstances = describe_circumstances(program, NULL)};
}

/* The program's own MPI call is the innermost of its spans. */
static const char *innermost_mpi_span(const open_spans_t *spans)
{
    const char *last = strrchr(spans->text, ' ');
    last = last ? last + 1 : spans->text;
    return text_starts_with(last, "MPI_") ? last : NULL;
}

report_t describe_wait(const program_t *program, collective_counts_t counts, bool finalizing)
{
    const shared_status_t *shared = program->shared;
    open_spans_t spans = span_table_describe(&shared->spans, true);
    const char *call = waiting_call_name(atomic_load(&shared->call));
    report_t report = {.event = REPORT_WAITING,
                       .library_collectives = counts.library,
                       .mpi_collectives = counts.mpi,
                       .finalizing = finalizing,
                       .directory = or_die(string_copy(shared->trial_dir.text)),
                       .circumstances = finalizing ? describe_circumstances(program, NULL) : NULL};
    string_assign(&report.call, call ? call : innermost_mpi_span(&spans));
    return report;
}

/* Was its end the answer to a request to stop, and not a failure or the end of its work? */
static bool ended_as_asked(const program_t *program, int stop_signal)
{
    const shared_status_t *shared = program->shared;
    int status = program->exit_status;
    if (atomic_load(&shared->has_failed))
        return false;
    if (atomic_load(&shared->stop_reason))
        return status == 0 || exit_status_answers_stop(status, stop_signal);
    if (!stop_signal)
        return false;
    if (status == 0) /* its own handler may have cut the work short */
        return !atomic_load(&shared->polls) && !atomic_load(&shared->stop_unnoticed);
    return exit_status_answers_stop(status, stop_signal);
}

report_t describe_end(const program_t *program, int stop_signal)
{
    const shared_status_t *shared = program->shared;
    int phase = atomic_load(&shared->phase);
    bool unfinished = phase == PHASE_STARTING || phase == PHASE_RUNNING;
    bool as_asked = ended_as_asked(program, stop_signal);
    int reason = atomic_load(&shared->stop_reason);
    report_t report = {
        .event = REPORT_ENDED,
        .signal = program->signal_number,
        .exit_status = program->exit_status,
        .stop_reason = !as_asked ? 0
                       : reason  ? reason
                                 : TRAIN_STOP_SIGNAL,
        .failed =
            !as_asked && (program->exit_status || unfinished || atomic_load(&shared->has_failed))};
    if (report.failed) {
        report.circumstances = describe_circumstances(program, NULL);
        report.oom = program_was_killed_for_memory(program);
        report.needs_storage = atomic_load(&shared->needs_storage);
        report.failed_to_start = phase == PHASE_FAILED_TO_START;
        /* A program that has trained has got over its bad parameter. */
        report.is_permanent = report.failed_to_start || atomic_load(&shared->is_hopeless)
                              || (atomic_load(&shared->is_misconfigured) && !program->signal_number
                                  && !atomic_load(&shared->past_first_step));
    }
    return report.failed ? with_last_words(program, report) : report;
}

static const char *activity_of(char state)
{
    switch (state) {
    case 'T':
    case 't':
        return "stopped";
    case 'R':
        return "running";
    case 'D':
        return "waiting for a device";
    default:
        return "asleep";
    }
}

static report_t examine(const program_t *program, report_t report, char state, bool reads_stacks)
{
    const shared_status_t *shared = program->shared;
    stacks_t stacks = {0};
    if (reads_stacks)
        stacks_read(program_main_process(program), 0, &stacks);
    const char *call = waiting_call_name(atomic_load(&shared->call));
    open_spans_t span = span_table_find_communication(&shared->spans);
    call = call ? call : *stacks.wait ? stacks.wait : *span.text ? span.text : NULL;
    string_assign(&report.activity, activity_of(state));
    string_assign(&report.call, call);
    string_assign(&report.python_line, *stacks.python_line ? stacks.python_line : NULL);
    report.circumstances = describe_circumstances(program, &stacks);
    return report;
}

static char state_of(const program_t *program)
{
    process_facts_t facts = {0};
    process_read(program_main_process(program), &facts);
    return facts.state;
}

report_t describe_stall(const program_t *program, const pace_t *pace, stall_level_t level)
{
    const shared_status_t *shared = program->shared;
    char state = state_of(program);
    int phase = atomic_load(&shared->phase);
    /* Only a program that is training owes us progress, and one that is starting gets longer. */
    bool in_trial = phase == PHASE_STARTING || phase == PHASE_RUNNING
                    || output_watch_has_begun(&program->watch);
    bool has_started =
        atomic_load(&shared->past_first_step) || output_watch_is_steady(&program->watch);
    bool overdue = state == 'T' || (in_trial && (has_started || level == STALL_START_TIMEOUT));
    report_t report = {
        .event = REPORT_STALLED, .level = (int)level, .overdue = overdue, .still_s = pace->still_s};
    return examine(program, report, state, overdue || level >= STALL_TIMEOUT);
}

report_t describe_on_request(const program_t *program, const pace_t *pace)
{
    report_t report = {
        .event = REPORT_EXAMINED, .overdue = pace_is_unusual(pace), .still_s = pace->still_s};
    return examine(program, report, state_of(program), true);
}
