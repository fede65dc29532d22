/* The answer to `trainctl stacks`. The ranks pass the request to their wrappers, as far as they can
 * still talk to each other. The wrapper of one that cannot has reported it as stalled. */
#include "remote/server/request_files.h"
#include "tools/memory.h"
#include "watchdog/outcome.h"

static bool all_have_answered(const job_t *job)
{
    bool is_stuck = true, all = true, all_or_stalled = true;
    for (int index = 0; index < job->size; index++) {
        const job_rank_t *rank = &job->ranks[index];
        bool is_done = rank->examined || rank->ended || job_rank_is_silent(job, index);
        is_stuck &= !rank->examined || rank->examined->overdue;
        all &= is_done;
        all_or_stalled &= is_done || (rank->stall && !rank->is_examining);
    }
    return all || (is_stuck && all_or_stalled);
}

static void write_report(const job_t *job)
{
    AUTO_FREE job_rank_t *ranks = or_die(memory_zeroed((size_t)job->size, sizeof *ranks));
    job_t now = *job;
    bool is_stuck = true;
    for (int index = 0; index < job->size; index++) {
        job_rank_t *rank = memcpy(&ranks[index], &job->ranks[index], sizeof *rank);
        if (rank->examined) {
            rank->stall = rank->examined;
            rank->heard_of_stall = job->clock;
        }
        is_stuck &= rank->examined ? rank->examined->overdue
                                   : rank->stall || rank->ended || job_rank_is_silent(job, index);
    }
    now.ranks = ranks;
    buffer_auto_t text = {0};
    finding_auto_t finding = {0};
    if (is_stuck) {
        stall_report(&now, &finding, &text);
    } else {
        buffer_append_text(&text, "the job is not stalled\n");
        stall_report_states(&now, -1, &text);
    }
    stall_report_stacks(&now, &text);
    file_replace(stacks_answer_path(job->trial_dir).text, text.data, text.size, false);
}

void live_stacks_serve(job_t *job)
{
    if (job->stacks_due == 0 || (job->clock < job->stacks_due && !all_have_answered(job)))
        return;
    if (job->trial_dir)
        write_report(job);
    job->stacks_due = 0;
    for (int index = 0; index < job->size; index++) {
        schema_destroy(&report_schema, job->ranks[index].examined);
        job->ranks[index].examined = NULL;
    }
}
