#include "watchdog/outcome.h"

#include "base/memory.h"
#include "base/text.h"
#include "process/exit_status.h"
#include "starters/starter.h"
#include "store/file_names.h"
#include "store/record/failure.h"
#include "store/views/repair.h"
#include "watchdog/stall_report.h"

#include <inttypes.h>

outcome_t outcome_of_clean_end(int stop_reason)
{
    const char *status = trial_status_after(stop_reason);
    return (outcome_t){.status = status,
                       .exit_status = text_equals(status, "preempted") ? EXIT_PREEMPTED : 0};
}

static void append_culprit(buffer_t *out, const job_t *job, int rank)
{
    buffer_printf(out, "rank %d", rank);
    if (job->ranks[rank].host)
        buffer_printf(out, " on %s", job->ranks[rank].host);
}

/* Copies what a wrapper knew into the failure, and says it. */
static void add_circumstances(outcome_t *outcome, const json_t *report, const char *stack_heading)
{
    static const char *const keys[] = {"memory_bytes", "peak_memory_bytes", "last_lines", "message",
                                       "span"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        json_object_set(outcome->failure, keys[i], json_object_get(report, keys[i]));
    buffer_t *out = &outcome->summary;
    double memory = json_get_number(report, "memory_bytes", 0) / 1e6;
    double peak = json_get_number(report, "peak_memory_bytes", 0) / 1e6;
    if (memory > 0)
        buffer_printf(out, "  memory: %.0f MB at the last reading, %.0f MB at its peak\n", memory,
                      peak);
    else if (peak > 0)
        buffer_printf(out, "  memory: %.0f MB at its peak\n", peak);

    size_t index;
    const json_t *line;
    json_array_foreach (json_object_get(report, "last_lines"), index, line)
        buffer_printf(out, "%s    %s\n", index ? "" : "  last output:\n", json_string_value(line));
    const char *stack = json_get_text(report, "stack", "");
    if (*stack) {
        json_object_set_new(outcome->failure, "backtrace", json_string(stack));
        buffer_printf(out, "  %s:\n", stack_heading);
        buffer_append_indented(out, "    ", stack);
    }
}

static void append_cause(buffer_t *out, const json_t *report)
{
    int signal_number = (int)json_get_int(report, "signal", 0);
    int64_t exit_status = json_get_int(report, "exit_status", 0);
    if (json_get_bool(report, "oom"))
        buffer_append_text(out, " ran out of memory, and the kernel killed it");
    else if (json_get_bool(report, "aborted"))
        buffer_append_text(out, " called MPI_Abort, or had a fatal MPI error");
    else if (signal_number)
        buffer_printf(out, " was killed by %s (%s)", signal_name(signal_number).text,
                      strsignal(signal_number));
    else if (exit_status)
        buffer_printf(out, " exited with status %" PRId64, exit_status);
    else
        buffer_append_text(out,
                           " exited with status 0, but without train_finalize or MPI_Finalize");
}

outcome_t outcome_of_failed_rank(const job_t *job)
{
    const json_t *report = job->failure;
    int rank = job->failed_rank, exit_status = (int)json_get_int(report, "exit_status", 0);
    int64_t step = json_get_int(report, "step", -1);
    outcome_t outcome = {
        .status = "failed",
        .exit_status = exit_status ? exit_status : EXIT_FAILURE,
        .failure = failure_of_process(rank, job->ranks[rank].host, step, exit_status,
                                      (int)json_get_int(report, "signal", 0)),
        .is_permanent = json_get_bool(report, "hopeless"),
    };
    if (json_get_bool(report, "oom"))
        json_object_set_new(outcome.failure, "kind", json_string("oom"));

    if (!json_object_get(report, "exit_status"))
        json_object_set_new(outcome.failure, "exit_status", json_null());

    buffer_t *out = &outcome.summary;
    append_culprit(out, job, rank);
    if (json_object_get(report, "message"))
        buffer_printf(out, ": %s", json_get_text(report, "message", ""));
    else
        append_cause(out, report);
    if (step >= 0)
        buffer_printf(out, ", in step %" PRId64, step);
    if (json_object_get(report, "span"))
        buffer_printf(out, ", in span \"%s\"", json_get_text(report, "span", ""));
    buffer_append_char(out, '\n');
    /* The library has just said why it could not start, and once is enough. */
    size_t headline = out->size;
    add_circumstances(&outcome, report, "backtrace");
    if (outcome.is_permanent) {
        buffer_append_text(&outcome.details, buffer_text(out) + headline);
        out->size = headline;
    }
    return outcome;
}

outcome_t outcome_of_hang(const job_t *job)
{
    outcome_t outcome = {.status = "failed", .exit_status = EXIT_HUNG};
    buffer_append_text(&outcome.summary, "the job has hung: ");
    int suspect = stall_report(job, &outcome.summary);
    const job_rank_t *rank = &job->ranks[MAX(suspect, 0)];
    outcome.failure = failure_create("hang", suspect, suspect < 0 ? NULL : rank->host, rank->step);
    if (suspect >= 0)
        add_circumstances(&outcome, rank->stall, "stack");
    stall_report_stacks(job, &outcome.details);
    return outcome;
}

/* Starters frame their messages with lines of - or =. The shell's or ssh's complaint comes first.
 */
static path_t first_sentence(const char *messages)
{
    messages += strspn(messages, "-= \r\n");
    const char *paragraph_end = strstr(messages, "\n\n"), *rule = strstr(messages, "\n---");
    size_t length = rule && (!paragraph_end || rule < paragraph_end) ? (size_t)(rule - messages)
                    : paragraph_end ? (size_t)(paragraph_end - messages)
                                    : strcspn(messages, "\n");
    path_t sentence = path_format("%.*s", (int)MIN(length, 300), messages);
    for (char *at = sentence.text; (at = strpbrk(at, "\r\n"));)
        *at = ' ';
    return sentence;
}

outcome_t outcome_of_starter(const job_t *job, const char *starter, int exit_status,
                             const char *messages, const char *unreached_hosts)
{
    outcome_t outcome = {.status = "failed",
                         .exit_status = exit_status ? exit_status : EXIT_FAILURE};
    buffer_t *out = &outcome.summary;
    bool called_abort;
    int rank = starter_blamed_rank(messages, &called_abort);
    rank = rank < job->size ? rank : -1;
    if (rank >= 0) {
        append_culprit(out, job, rank);
        if (called_abort)
            buffer_printf(out, " called MPI_Abort, with status %d", exit_status);
        else if (job->ranks[rank].ended)
            buffer_append_text(out, " exited without taking part in MPI_Init or MPI_Finalize");
        else
            buffer_printf(out, " was lost, with its wrapper; %s exited with status %d", starter,
                          exit_status);
    } else if (job->started < job->size) {
        buffer_printf(out, "%s could not start the ranks%s%s: %s", starter,
                      *unreached_hosts ? " on " : "", unreached_hosts,
                      first_sentence(messages).text);
    } else {
        buffer_printf(out, "%s ended the job, with status %d: %s", starter, exit_status,
                      first_sentence(messages).text);
    }
    outcome.failure = failure_create("exit", rank, rank < 0 ? NULL : job->ranks[rank].host,
                                     rank < 0 ? -1 : job->ranks[rank].step);
    json_object_set_new(outcome.failure, "exit_status", json_integer(outcome.exit_status));
    json_object_set_new(outcome.failure, "message", json_text(buffer_text(out)));
    buffer_append_char(out, '\n');
    buffer_printf(&outcome.details, "\n%s said:\n", starter);
    buffer_append_indented(&outcome.details, "  ", messages);
    return outcome;
}

void outcome_free(outcome_t *outcome)
{
    json_decref(outcome->failure);
    buffer_free(&outcome->summary);
    buffer_free(&outcome->details);
}

static train_status_t write_error_file(outcome_t *outcome, const char *directory)
{
    buffer_t whole = {0}, safe = {0};
    buffer_printf(&whole, "%s%s", buffer_text(&outcome->summary), buffer_text(&outcome->details));
    buffer_append_printable_lines(&safe, buffer_text(&whole));
    train_status_t status =
        file_replace(path_join(directory, ERROR_FILE).text, safe.data, safe.size, false);
    buffer_free(&whole);
    buffer_free(&safe);
    return status;
}

train_status_t outcome_record(outcome_t *outcome, trial_t *trial, bool is_last)
{
    if (outcome->failure
        || !text_equals(json_get_text(trial->record, "status", ""), outcome->status))
        TRY(trial_end_attempt(trial, outcome->status, outcome->failure));
    if (outcome->failure)
        TRY(write_error_file(outcome, trial->directory));
    return is_last && !json_get_bool(trial->record, "views_complete") ? trial_repair(trial)
                                                                      : TRAIN_OK;
}
