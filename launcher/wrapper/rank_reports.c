#include "wrapper/rank_reports.h"

#include "base/json.h"
#include "platform/process.h"
#include "process/exit_status.h"
#include "wrapper/stack.h"

static json_t *describe_circumstances(const program_t *program)
{
    open_spans_t spans = span_table_describe(&program->shared->spans, false);
    return json_pack("{so* sI sI so}", "span", spans.text[0] ? json_text(spans.text) : NULL,
                     "memory_bytes", (json_int_t)program->resident_bytes, "peak_memory_bytes",
                     (json_int_t)program->peak_bytes, "last_lines", program_last_lines(program));
}

static void set_signal(json_t *report, int signal_number)
{
    json_object_set_new(report, "signal", json_integer(signal_number));
    json_object_set_new(report, "exit_status", json_integer(EXIT_SIGNAL_BASE + signal_number));
}

json_t *describe_crash(program_t *program)
{
    program_measure(program);
    json_t *report = describe_circumstances(program);
    json_object_set_new(report, "failed", json_true());
    set_signal(report, atomic_load(&program->shared->crash_signal));
    return report;
}

json_t *trace_crash(const program_t *program)
{
    stacks_t stacks;
    stacks_read(program_main_process(program), atomic_load(&program->shared->crash_thread),
                &stacks);
    atomic_store(&program->shared->crash_traced, stacks.text.size > 0);
    json_t *report = json_pack("{so}", "stack", json_text(buffer_text(&stacks.text)));
    buffer_free(&stacks.text);
    return report;
}

json_t *describe_abort(program_t *program)
{
    stacks_t stacks;
    program_measure(program);
    stacks_read(program_main_process(program), 0, &stacks);
    json_t *report = describe_circumstances(program);
    json_object_set_new(report, "failed", json_true());
    json_object_set_new(report, "aborted", json_true());
    json_object_set_new(report, "stack", json_text(buffer_text(&stacks.text)));
    buffer_free(&stacks.text);
    return report;
}

/* Was its end the answer to a request to stop, and not a failure or the end of its work? */
static bool ended_as_asked(const program_t *program, int stop_signal)
{
    const shared_status_t *shared = program->shared;
    int status = program->exit_status;
    if (atomic_load(&shared->stop_reason))
        return status == 0 || status == EXIT_PREEMPTED || status == EXIT_SIGNAL_BASE + stop_signal;
    if (!stop_signal)
        return false;
    if (status == 0) /* its own handler may have cut the work short */
        return !atomic_load(&shared->polls) && !atomic_load(&shared->stop_unnoticed);
    return status == EXIT_PREEMPTED || status == EXIT_SIGNAL_BASE + stop_signal;
}

json_t *describe_end(const program_t *program, int stop_signal)
{
    const shared_status_t *shared = program->shared;
    int phase = atomic_load(&shared->phase);
    bool unfinished = phase == PHASE_STARTING || phase == PHASE_RUNNING;
    bool as_asked = ended_as_asked(program, stop_signal);
    bool failed = !as_asked && (program->exit_status || unfinished);
    json_t *report = failed ? describe_circumstances(program) : json_object();
    json_object_set_new(report, "exit_status", json_integer(program->exit_status));
    if (program->signal_number)
        set_signal(report, program->signal_number);
    if (as_asked) {
        int reason = atomic_load(&shared->stop_reason);
        json_object_set_new(report, "stop_reason",
                            json_integer(reason ? reason : TRAIN_STOP_SIGNAL));
    }
    if (failed) {
        json_object_set_new(report, "failed", json_true());
        json_object_set_new(report, "oom", json_boolean(program_was_killed_for_memory(program)));
        json_object_set_new(report, "hopeless", json_boolean(phase == PHASE_FAILED_TO_START));
    }
    return report;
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

json_t *describe_stall(const program_t *program, const pace_t *pace, stall_level_t level)
{
    const shared_status_t *shared = program->shared;
    process_facts_t facts = {0};
    process_read(program_main_process(program), &facts);
    int phase = atomic_load(&shared->phase);
    /* Only a program that is training owes us progress, and one that is starting gets longer. */
    bool in_trial = phase == PHASE_STARTING || phase == PHASE_RUNNING;
    bool overdue =
        facts.state == 'T'
        || (in_trial && (atomic_load(&shared->past_first_step) || level == STALL_START_TIMEOUT));

    stacks_t stacks = {0};
    if (overdue || level >= STALL_TIMEOUT)
        stacks_read(program_main_process(program), 0, &stacks);
    const char *call = waiting_call_name(atomic_load(&shared->call));
    json_t *report = describe_circumstances(program);
    json_t *state = json_pack("{si sb sf sf ss ss* so}", "level", level, "overdue", overdue,
                              "still_s", pace->still_s, "usual_step_s", pace->usual_step_s,
                              "activity", activity_of(facts.state), "call",
                              call                 ? call
                              : stacks.mpi_call[0] ? stacks.mpi_call
                                                   : NULL,
                              "stack", json_text(buffer_text(&stacks.text)));
    json_object_update(report, state);
    json_decref(state);
    buffer_free(&stacks.text);
    return report;
}
