#include "watchdog/outcome.h"

#include "formats/rank_groups.h"
#include "placement/hosts.h"
#include "process/spawn.h"
#include "starters/starter.h"
#include "store/checkpoint/checkpoint.h"
#include "store/file_names.h"
#include "store/rows/last_row.h"
#include "store/views/views.h"
#include "store/writer/guard.h"
#include "tools/memory.h"
#include "ui/terminal.h"
#include "watchdog/lost_host.h"

outcome_t outcome_of_clean_end(int stop_reason)
{
    trial_status_t status = trial_status_after(stop_reason);
    return (outcome_t){.status = status,
                       .exit_status = status == TRIAL_PREEMPTED ? EXIT_PREEMPTED : 0};
}

static void append_culprit(buffer_t *out, const job_t *job, int rank)
{
    buffer_printf(out, "rank %d", rank);
    if (job->ranks[rank].host)
        buffer_printf(out, " on %s", job->ranks[rank].host);
}

/* A failure with what the rank's wrapper knew. */
static failure_t *failure_of_rank(const job_t *job, int rank, const report_t *report, int64_t step)
{
    failure_t *failure = or_die(report ? schema_copy(&failure_schema, report->circumstances)
                                       : schema_create(&failure_schema, NULL));
    failure->rank = rank;
    failure->step = step;
    string_assign(&failure->host, rank < 0 ? NULL : job->ranks[rank].host);
    return failure;
}

static void append_circumstances(buffer_t *out, const failure_t *failure, const char *stack_heading)
{
    double memory = (double)failure->memory_bytes / 1e6,
           peak = (double)failure->peak_memory_bytes / 1e6;
    if (memory > 0)
        buffer_printf(out, "  memory: %.0f MB at the last reading, %.0f MB at its peak\n", memory,
                      peak);
    else if (peak > 0)
        buffer_printf(out, "  memory: %.0f MB at its peak\n", peak);
    for (size_t i = 0; i < failure->last_lines.count; i++)
        buffer_printf(out, "%s    %s\n", i ? "" : "  last output:\n", failure->last_lines.all[i]);
    if (failure->backtrace) {
        buffer_printf(out, "  %s:\n", stack_heading);
        buffer_append_indented(out, "    ", failure->backtrace);
    }
}

static void append_cause(buffer_t *out, const report_t *report)
{
    if (report->circumstances->message)
        buffer_printf(out, ": %s", report->circumstances->message);
    else if (report->oom)
        buffer_append_text(out, " ran out of memory, and the kernel killed it");
    else if (report->aborted)
        buffer_append_text(out, " called MPI_Abort, or had a fatal MPI error");
    else if (report->signal)
        buffer_printf(out, " was killed by %s (%s)", signal_name(report->signal).text,
                      strsignal(report->signal));
    else if (report->exit_status)
        buffer_printf(out, " exited with status %d", report->exit_status);
    else
        buffer_append_text(out,
                           " exited with status 0, but without train_finalize or MPI_Finalize");
}

/* Whatever else the failure was taken for. */
static void blame_mismatch(outcome_t *outcome, const job_t *job, finding_t *finding)
{
    failure_t *failure = outcome->failure;
    const char *text = buffer_text(&finding->text);
    if (failure->rank != finding->rank) {
        outcome->failure = failure_of_rank(job, finding->rank, NULL, failure->step);
        outcome->failure->exit_status = failure->exit_status;
        failure_destroy(failure);
        failure = outcome->failure;
    }
    failure->kind = FAILURE_MISMATCH;
    failure->step = finding->step >= 0 ? finding->step : failure->step;
    string_assign(&failure->message, path_format("%.*s", (int)strlen(text) - 1, text).text);
    collectives_append_latest(job, MAX(finding->rank, 0), &outcome->details);
    collectives_append_latest(job, finding->rank <= 0, &outcome->details);
}

static bool is_in_collective(const job_rank_t *rank)
{
    for (size_t i = 0; rank->flight && i < rank->flight->groups.count; i++)
        if (rank->flight->groups.all[i].is_open)
            return true;
    return false;
}

outcome_t outcome_of_failed_rank(const job_t *job)
{
    const report_t *report = job->failure;
    failure_t *failure = failure_of_rank(job, job->failed_rank, report, report->step);
    failure_set_ending(failure,
                       !report->exit_status && (report->aborted || report->circumstances->message)
                           ? -1
                           : report->exit_status,
                       report->signal);
    failure->kind = report->oom ? FAILURE_OOM : failure->kind;
    outcome_t outcome = {.status = TRIAL_FAILED,
                         .exit_status = report->exit_status ? report->exit_status : EXIT_FAILURE,
                         .failure = failure,
                         .is_permanent = report->is_permanent,
                         .needs_storage = report->needs_storage};

    buffer_t *out = &outcome.summary;
    append_culprit(out, job, job->failed_rank);
    append_cause(out, report);
    if (failure->step >= 0)
        buffer_printf(out, ", in step %" PRId64, failure->step);
    if (failure->span)
        buffer_printf(out, ", in span \"%s\"", failure->span);
    buffer_append_char(out, '\n');
    finding_auto_t finding = {0};
    collectives_find_mismatch(job, &finding);
    buffer_append_indented(out, "  ", buffer_text(&finding.text));
    /* The library has just said why it could not start, and once is enough. */
    append_circumstances(report->failed_to_start ? &outcome.details : out, failure, "backtrace");
    /* Outside a collective, the rank may have left the others' way because it had failed. */
    if (finding.is_mismatch && !finding.is_passed && !report->signal
        && is_in_collective(&job->ranks[job->failed_rank]))
        blame_mismatch(&outcome, job, &finding);
    return outcome;
}

outcome_t outcome_of_hang(const job_t *job)
{
    outcome_t outcome = {.status = TRIAL_FAILED, .exit_status = EXIT_HUNG};
    bool is_of_storage = stall_is_of_storage(job);
    buffer_printf(&outcome.summary,
                  "the job has %s: ", is_of_storage ? "stalled on its storage" : "hung");
    finding_auto_t finding = {0};
    int suspect = stall_report(job, &finding, &outcome.summary);
    const job_rank_t *rank = &job->ranks[MAX(suspect, 0)];
    bool is_out_of_date = !rank->ended && !rank->stall && rank->heard < job->excused_until;
    outcome.failure = failure_of_rank(job, suspect, suspect < 0 ? NULL : rank->stall,
                                      is_out_of_date ? -1 : rank->step);
    outcome.failure->kind = is_of_storage ? FAILURE_STORAGE : FAILURE_HANG;
    if (is_of_storage)
        string_assign(&outcome.failure->message, STORAGE_STALL_ADVICE);
    append_circumstances(&outcome.summary, outcome.failure, "stack");
    if (finding.is_mismatch)
        blame_mismatch(&outcome, job, &finding);
    else if (suspect >= 0)
        collectives_append_latest(job, suspect, &outcome.details);
    stall_report_stacks(job, &outcome.details);
    const char *host = job_silent_host(job, 0);
    if (host)
        outcome_blame_host(&outcome, job, host, "it has fallen silent", true);
    return outcome;
}

outcome_t outcome_of_desertion(const job_t *job)
{
    const report_t *gone = job->ranks[job->deserter].wait;
    failure_t *failure = failure_of_rank(job, job->deserter, gone, gone->step);
    failure->kind = FAILURE_EXIT;
    string_assign(
        &failure->message,
        failure_describe_desertion(job->deserted, job->ranks[job->deserted].wait->call).text);
    outcome_t outcome = {.status = TRIAL_FAILED, .exit_status = EXIT_FAILURE, .failure = failure};
    append_culprit(&outcome.summary, job, job->deserter);
    if (failure->step >= 0)
        buffer_printf(&outcome.summary, ", in step %" PRId64, failure->step);
    buffer_printf(&outcome.summary, ": %s\n", failure->message);
    finding_auto_t finding = {0};
    collectives_explain_stall(job, &finding);
    buffer_append_indented(&outcome.summary, "  ", buffer_text(&finding.text));
    append_circumstances(&outcome.summary, failure, "stack");
    if (finding.is_mismatch)
        blame_mismatch(&outcome, job, &finding);
    return outcome;
}

static const char *next_line(const char *text)
{
    text += strcspn(text, "\n");
    return text + (*text == '\n');
}

/* srun marks its errors, and begins with notes that it also prints when all goes well. So does ssh.
 */
static const char *skip_harmless_lines(const char *messages)
{
    const char *first = NULL;
    for (const char *line = messages; *line; line = next_line(line)) {
        if (text_starts_with(line, "srun: error: ") || text_starts_with(line, "srun: fatal: "))
            return line;
        if (!first && !text_starts_with(line, "srun: cluster configuration lacks")
            && !text_starts_with(line, "srun: Warning") && !text_starts_with(line, "srun: warning")
            && !text_starts_with(line, "Warning: Permanently added"))
            first = line;
    }
    return first ? first : "";
}

/* Starters frame their messages with lines of - or =. The shell's or ssh's complaint comes first.
 */
static path_t first_sentence(const char *messages)
{
    messages = skip_harmless_lines(messages);
    messages += strspn(messages, "-= \r\n");
    const char *paragraph_end = strstr(messages, "\n\n"), *rule = strstr(messages, "\n---");
    size_t length = rule && (!paragraph_end || rule < paragraph_end) ? (size_t)(rule - messages)
                    : paragraph_end ? (size_t)(paragraph_end - messages)
                                    : strcspn(messages, "\n");
    path_t sentence = length ? path_format("%.*s", (int)MIN(length, 300), messages)
                             : path_format("it gave no reason");
    for (char *at = sentence.text; (at = strpbrk(at, "\r\n"));)
        *at = ' ';
    return sentence;
}

outcome_t outcome_of_starter(const job_t *job, const char *starter, int exit_status,
                             const char *messages, const char *unreached_hosts)
{
    bool called_abort;
    int rank = starter_blamed_rank(messages, &called_abort);
    rank = rank < job->size ? rank : -1;
    /* A signal of ours may reach the starter as it exits, and replace its status. */
    if (rank >= 0 && strstr(messages, "signal 9 (Killed)"))
        exit_status = EXIT_SIGNAL_BASE + SIGKILL;
    /* A starter's own statuses mean nothing to a script. Hydra passes on an abort's in silence. */
    bool is_of_rank =
        rank < 0
            ? job->started == job->size && !*messages && exit_status < EXIT_SIGNAL_BASE
            : called_abort || job->ranks[rank].ended || exit_status == EXIT_SIGNAL_BASE + SIGKILL;
    outcome_t outcome = {.status = TRIAL_FAILED,
                         .exit_status = !is_of_rank   ? EXIT_UNAVAILABLE
                                        : exit_status ? exit_status
                                                      : EXIT_FAILURE};
    buffer_t *out = &outcome.summary;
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
    outcome.failure = failure_of_rank(job, rank, NULL, rank < 0 ? -1 : job->ranks[rank].step);
    failure_set_ending(outcome.failure, outcome.exit_status, 0);
    string_assign(&outcome.failure->message, buffer_text(out));
    buffer_append_char(out, '\n');
    buffer_printf(&outcome.details, "\n%s said:\n", starter);
    buffer_append_indented(&outcome.details, "  ", messages);
    return outcome;
}

void outcome_blame_host(outcome_t *outcome, const job_t *job, const char *host, const char *sign,
                        bool is_useful)
{
    json_auto_t *ranks = or_die(json_array());
    for (int rank = 0; rank < job->size; rank++)
        if (job->ranks[rank].host && host_names_match(job->ranks[rank].host, host))
            json_array_append_new(ranks, json_integer(rank));
    int first = json_array_size(ranks) ? ranks_member(ranks, 0) : -1;
    buffer_t summary = {0}, details = {0};
    buffer_printf(&summary, "host %s was lost", host);
    if (first >= 0) {
        buffer_append_text(&summary, ", with ");
        buffer_append_ranks(&summary, ranks);
    }
    buffer_printf(&summary, ": %s", sign);
    failure_t *failure =
        or_die(failure_create(FAILURE_HOST, first, host, first < 0 ? -1 : job->ranks[first].step));
    string_assign(&failure->message, buffer_text(&summary));
    buffer_append_char(&summary, '\n');
    buffer_printf(is_useful ? &summary : &details, is_useful ? "%s" : "\n%s",
                  buffer_text(&outcome->summary));
    buffer_append_text(&details, buffer_text(&outcome->details));
    outcome_free(outcome);
    *outcome =
        (outcome_t){TRIAL_FAILED, outcome->exit_status == EXIT_HUNG ? EXIT_HUNG : EXIT_UNAVAILABLE,
                    failure, .summary = summary, .details = details};
}

bool outcome_take_divergence(outcome_t *outcome, const char *trial_dir)
{
    record_auto_t record = {0};
    if (failure_is_divergence(outcome->failure) || record_load(trial_dir, &record) != TRAIN_OK
        || !record.attempts.count || !failure_is_divergence(record_last_attempt(&record)->failure))
        return false;
    attempt_record_t *attempt = record_last_attempt(&record);
    outcome_free(outcome);
    *outcome = (outcome_t){.status = TRIAL_FAILED, .exit_status = EXIT_NOT_FINITE};
    SWAP(outcome->failure, attempt->failure);
    const failure_t *failure = outcome->failure;
    for (const attempt_record_t *earlier = record.attempts.all; earlier < attempt; earlier++)
        outcome->is_permanent |= !failure->skipped_steps && failure_is_divergence(earlier->failure)
                                 && earlier->failure->step == failure->step;
    buffer_printf(&outcome->summary, "%s\n",
                  failure->message ? failure->message : "a metric is not finite");
    if (outcome->is_permanent)
        buffer_append_text(
            &outcome->summary,
            "  an earlier attempt failed in that step too, so a restart cannot help\n");
    return true;
}

void outcome_note_progress(outcome_t *outcome, const job_t *job)
{
    outcome->last_step = job->last_step;
    outcome->has_started_all = job->started == job->size;
    outcome->has_cut_save = job->has_cut_save || job->saving;
}

void outcome_say_lost_steps(const outcome_t *outcome, const char *trial_dir)
{
    strings_auto_t names = {0};
    manifest_auto_t newest = {0};
    record_auto_t record = {0};
    int64_t number;
    if (outcome->status != TRIAL_PREEMPTED || checkpoint_list(trial_dir, &names) != TRAIN_OK
        || checkpoint_load_newest(trial_dir, &names, &newest, &number) != TRAIN_OK
        || (newest.is_for_stop && newest.step >= outcome->last_step))
        return;
    /* Before its first checkpoint, a trial may go on from another's. */
    int64_t next_step = newest.next_step;
    if (number < 0 && record_load(trial_dir, &record) == TRAIN_OK && record.attempts.count)
        next_step = MAX(record_last_attempt(&record)->first_step, 0);
    /* A program may save as it begins a step, which is then not lost. */
    if (next_step < outcome->last_step + outcome->has_cut_save)
        terminal_say("%s: steps %" PRId64 " to %" PRId64 " are lost, and a resume does them again",
                     outcome->has_cut_save ? "the save for the stop was cut short"
                                           : "no checkpoint was saved at the stop",
                     next_step, outcome->last_step);
}

void outcome_free(outcome_t *outcome)
{
    failure_destroy(outcome->failure);
    buffer_free(&outcome->summary);
    buffer_free(&outcome->details);
}

static train_status_t write_error_file(outcome_t *outcome, const char *directory)
{
    buffer_auto_t whole = {0}, safe = {0};
    secrets_append_hidden(&whole, outcome->summary.data, outcome->summary.size, TEXT_IS_PROSE);
    secrets_append_hidden(&whole, outcome->details.data, outcome->details.size, TEXT_IS_PROSE);
    buffer_append_printable_lines(&safe, buffer_text(&whole));
    return file_replace(path_join(directory, ERROR_FILE).text, safe.data, safe.size, false);
}

train_status_t outcome_record(outcome_t *outcome, trial_t *trial, bool is_last)
{
    if (trial->record.attempts.count)
        attempt_complete_times(record_last_attempt(&trial->record), trial->directory);
    if (outcome->failure || trial->record.status != outcome->status)
        TRY(trial_end_attempt(trial, outcome->status, outcome->failure));
    if (outcome->failure)
        TRY(write_error_file(outcome, trial->directory));
    return is_last && !trial->record.views_complete ? trial_repair(trial) : TRAIN_OK;
}
