#include "formats/rank_groups.h"
#include "tools/memory.h"
#include "ui/terminal.h"
#include "watchdog/outcome.h"

enum {
    MAX_GROUPS_SHOWN = 20
};

void buffer_append_indented(buffer_t *out, const char *indent, const char *text)
{
    while (*text) {
        int length = (int)strcspn(text, "\n");
        buffer_printf(out, "%s%.*s\n", indent, length, text);
        text += length + (text[length] == '\n');
    }
}

/* The higher, the likelier that the others wait for this rank. */
typedef enum suspicion {
    WAITS,
    HAS_ENDED,
    DOES_NOT_WAIT,
    WAITS_FOR_STORAGE,
    FROZEN,
} suspicion_t;

static suspicion_t describe_state(const job_t *job, int index, path_t *description)
{
    const job_rank_t *rank = &job->ranks[index];
    const report_t *stall = rank->stall;
    path_t step = rank->step < 0 ? path_format("before any step")
                                 : path_format("in step %" PRId64, rank->step);
    if (stall && stall->circumstances->span)
        step = path_format("%s, in span \"%s\"", step.text, stall->circumstances->span);
    if (job_rank_is_silent(job, index)) {
        *description = path_format("silent, as if its host were frozen or cut off");
        return FROZEN;
    }
    if (!rank->stall) {
        *description = path_format(rank->ended ? "exited" : "has not answered");
        return HAS_ENDED;
    }
    if (text_equals(stall->activity, "stopped")) {
        *description = path_format("stopped by a signal, %s", step.text);
        return FROZEN;
    }
    if (stall->waits_for_storage) {
        *description = path_format("waiting for the storage, %s", step.text);
        return WAITS_FOR_STORAGE;
    }
    if (stall->python_line)
        step = path_format("%s, at %s", step.text, stall->python_line);
    const char *call = stall->call, *activity = stall->activity ? stall->activity : "";
    bool examined = stall->circumstances->backtrace;
    *description =
        call ? path_format("waiting in %s, %s", call, step.text)
             : path_format("%s%s, %s", activity, examined ? " outside MPI" : "", step.text);
    return call ? WAITS : DOES_NOT_WAIT;
}

static suspicion_t suspicion_of(const job_t *job, int rank)
{
    path_t unused;
    return describe_state(job, rank, &unused);
}

/* The most suspicious ranks that are furthest behind; none unless another is seen to be held up.
 * Whether a rank is awake says nothing, since waits and culprits may each spin or sleep. */
static json_t *find_suspects(const job_t *job)
{
    suspicion_t highest = WAITS, lowest = FROZEN;
    int64_t least_step = INT64_MAX;
    for (int rank = 0; rank < job->size; rank++) {
        suspicion_t suspicion = suspicion_of(job, rank);
        if (suspicion >= highest)
            least_step = MIN(job->ranks[rank].step, suspicion > highest ? INT64_MAX : least_step);
        highest = MAX(highest, suspicion);
        lowest = MIN(lowest, suspicion);
    }
    if (highest == lowest && highest != FROZEN && job->size > 1)
        return NULL;
    json_t *suspects = or_die(json_array());
    for (int rank = 0; rank < job->size; rank++)
        if (suspicion_of(job, rank) == highest && job->ranks[rank].step == least_step)
            json_array_append_new(suspects, json_integer(rank));
    return suspects;
}

static void append_heading(const job_t *job, buffer_t *out)
{
    double still_s = 0;
    for (int rank = 0; rank < job->size; rank++) {
        const job_rank_t *state = &job->ranks[rank];
        double own_s =
            job->clock
            - (state->stall ? state->heard_of_stall - state->stall->still_s : state->heard);
        if ((state->stall || job_rank_is_silent(job, rank)) && (still_s == 0 || own_s < still_s))
            still_s = own_s;
    }
    buffer_printf(out, "no rank has advanced for %.0f s\n", still_s);
}

/* The flight records know better, unless they only say that a rank is late which is held up too. */
static bool finding_overrules(const job_t *job, const finding_t *finding, const json_t *odd)
{
    if (finding->is_mismatch || finding->rank < 0)
        return finding->is_mismatch;
    if (!odd)
        return true;
    suspicion_t of_odd = suspicion_of(job, ranks_member(odd, 0)),
                of_late = suspicion_of(job, finding->rank);
    return of_odd < MAX(of_late, HAS_ENDED) || (finding->is_polled && of_odd == of_late);
}

bool stall_is_of_storage(const job_t *job)
{
    suspicion_t highest = WAITS;
    for (int rank = 0; rank < job->size; rank++) {
        suspicion_t suspicion = suspicion_of(job, rank);
        highest = MAX(highest, suspicion);
    }
    return highest == WAITS_FOR_STORAGE;
}

void stall_report_states(const job_t *job, int shown, buffer_t *out)
{
    json_auto_t *groups = or_die(json_object());
    path_t description, always = {""};
    for (int rank = 0; rank < job->size; rank++) {
        describe_state(job, rank, &description);
        rank_groups_add(groups, description.text, rank);
        always = rank == shown ? description : always;
    }
    int count = 0;
    FOR_EACH_MEMBER (groups, text, ranks) {
        if (count++ >= MAX_GROUPS_SHOWN && !text_equals(text, always.text))
            continue;
        buffer_append_text(out, "  ");
        buffer_append_ranks(out, ranks);
        buffer_printf(out, ": %s\n", text);
    }
}

int stall_report(const job_t *job, finding_t *finding, buffer_t *out)
{
    json_auto_t *suspects = find_suspects(job);
    const json_t *odd = suspects;
    append_heading(job, out);
    stall_report_states(job, odd ? ranks_member(odd, 0) : -1, out);
    if (stall_is_of_storage(job)) {
        buffer_append_text(out, "  " STORAGE_STALL_ADVICE "\n");
        return -1;
    }
    collectives_explain_stall(job, finding);
    buffer_append_indented(out, "  ", buffer_text(&finding->text));
    json_auto_t *named = finding->rank < 0 ? NULL : json_pack("[i]", finding->rank);
    odd = finding_overrules(job, finding, odd) ? named : odd;
    int suspect = odd ? ranks_member(odd, 0) : -1;
    if (odd) {
        buffer_append_text(out, "  suspect: ");
        buffer_append_ranks(out, odd);
        buffer_printf(out, "%s on %s\n", json_array_size(odd) > 1 ? ", the first" : "",
                      job->ranks[suspect].host ? job->ranks[suspect].host : "an unknown host");
    } else {
        buffer_append_text(out, "  no rank stands out\n");
    }
    return suspect;
}

void stall_warn(const job_t *job)
{
    buffer_auto_t text = {0};
    finding_auto_t finding = {0};
    stall_report(job, &finding, &text);
    terminal_say("warning: %s", buffer_text(&text));
}

void mismatch_warn(const job_t *job)
{
    finding_auto_t finding = {0};
    collectives_find_mismatch(job, &finding);
    if (finding.is_mismatch)
        terminal_say("warning: the results may be wrong: %s", buffer_text(&finding.text));
}

void stall_report_stacks(const job_t *job, buffer_t *out)
{
    json_auto_t *groups = or_die(json_object());
    for (int rank = 0; rank < job->size; rank++)
        if (job->ranks[rank].stall && job->ranks[rank].stall->circumstances->backtrace)
            rank_groups_add(groups, job->ranks[rank].stall->circumstances->backtrace, rank);
    FOR_EACH_MEMBER (groups, stack, ranks) {
        buffer_append_text(out, "\nstack of ");
        buffer_append_ranks(out, ranks);
        buffer_append_text(out, ":\n");
        buffer_append_indented(out, "  ", stack);
    }
}
