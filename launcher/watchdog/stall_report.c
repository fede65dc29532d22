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
    WAITS_IN_MPI,
    HAS_ENDED,
    OUTSIDE_MPI,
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
        *description = path_format("exited");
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
    const char *call = stall->call, *activity = stall->activity ? stall->activity : "";
    bool examined = stall->circumstances->backtrace;
    *description =
        call ? path_format("waiting in %s, %s", call, step.text)
             : path_format("%s%s, %s", activity, examined ? " outside MPI" : "", step.text);
    return call ? WAITS_IN_MPI : OUTSIDE_MPI;
}

/* The smallest of the most suspicious groups. NULL if no group stands out. */
static const json_t *odd_group(const job_t *job, json_t *groups)
{
    const json_t *odd = NULL;
    suspicion_t highest = WAITS_IN_MPI;
    bool tied = false;
    FOR_EACH_MEMBER (groups, key, ranks) {
        path_t unused;
        suspicion_t suspicion = describe_state(job, ranks_member(ranks, 0), &unused);
        if (odd && suspicion == highest && json_array_size(ranks) == json_array_size(odd)) {
            /* Of two alike, the one that is behind holds the other up. */
            int64_t step = job->ranks[ranks_member(ranks, 0)].step,
                    odd_step = job->ranks[ranks_member(odd, 0)].step;
            tied = step == odd_step && suspicion == WAITS_IN_MPI;
            odd = step < odd_step ? ranks : odd;
        } else if (!odd || suspicion > highest
                   || (suspicion == highest && json_array_size(ranks) < json_array_size(odd))) {
            odd = ranks;
            highest = suspicion;
            tied = false;
        }
    }
    bool stands_out = json_object_size(groups) > 1 || highest == FROZEN || job->size == 1;
    return stands_out && !tied ? odd : NULL;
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
    path_t unused;
    if (finding->is_mismatch || finding->rank < 0)
        return finding->is_mismatch;
    if (!odd)
        return true;
    suspicion_t of_odd = describe_state(job, ranks_member(odd, 0), &unused),
                of_late = describe_state(job, finding->rank, &unused);
    return of_odd < MAX(of_late, HAS_ENDED) || (finding->is_polled && of_odd == of_late);
}

bool stall_is_of_storage(const job_t *job)
{
    suspicion_t highest = WAITS_IN_MPI;
    for (int rank = 0; rank < job->size; rank++) {
        path_t unused;
        suspicion_t suspicion = describe_state(job, rank, &unused);
        highest = MAX(highest, suspicion);
    }
    return highest == WAITS_FOR_STORAGE;
}

int stall_report(const job_t *job, finding_t *finding, buffer_t *out)
{
    json_auto_t *groups = or_die(json_object());
    for (int rank = 0; rank < job->size; rank++) {
        path_t description;
        describe_state(job, rank, &description);
        rank_groups_add(groups, description.text, rank);
    }
    append_heading(job, out);
    const json_t *odd = odd_group(job, groups);
    int shown = 0;
    FOR_EACH_MEMBER (groups, description, ranks) {
        if (shown++ >= MAX_GROUPS_SHOWN && ranks != odd)
            continue;
        buffer_append_text(out, "  ");
        buffer_append_ranks(out, ranks);
        buffer_printf(out, ": %s\n", description);
    }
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
