#include "watchdog/job.h"

#include "base/text.h"
#include "tools/memory.h"

#define REPORT_DELAY_S 2.0

void job_init(job_t *job, int size, const json_t *settings)
{
    *job = (job_t){.size = size,
                   .hang_timeout_s = json_get_number(settings, "hang_timeout", 0),
                   .ranks = or_die(memory_zeroed((size_t)size, sizeof(job_rank_t))),
                   .failed_rank = -1};
    for (int rank = 0; rank < size; rank++)
        job->ranks[rank].step = -1;
}

void job_free(job_t *job)
{
    for (int rank = 0; rank < job->size; rank++) {
        free(job->ranks[rank].host);
        json_decref(job->ranks[rank].stall);
    }
    free(job->ranks);
    free(job->trial_dir);
    json_decref(job->failure);
}

static void set_stall(job_t *job, job_rank_t *rank, json_t *report)
{
    /* Progress, or an end, after the outcome would erase the evidence. */
    if (job->is_ending)
        return;
    job->stalled += (report != NULL) - (rank->stall != NULL);
    job->warned = job->warned && (report || !rank->stall);
    json_decref(rank->stall);
    rank->stall = json_incref(report);
}

static void take_ending(job_t *job, int index, json_t *report)
{
    if (job->failed_rank < 0 && !job->is_ending && json_get_bool(report, "failed")) {
        job->failed_rank = index;
        job->failure = or_die(json_object());
    }
    if (index == job->failed_rank && !job_is_aborting(job))
        json_object_update_missing(job->failure, report);
    if (!job->stop_reason)
        job->stop_reason = (int)json_get_int(report, "stop_reason", 0);
}

void job_take_report(job_t *job, int index, json_t *report)
{
    job_rank_t *rank = &job->ranks[index];
    const char *event = json_get_text(report, "event", "");
    rank->heard = job->clock;
    if (!job->is_ending)
        rank->step = json_get_int(report, "step", rank->step);
    if (text_equals(event, "started") && !rank->host) {
        rank->host = or_die(string_copy(json_get_text(report, "host", "")));
        job->started++;
    } else if (text_equals(event, "trial") && !job->trial_dir) {
        job->trial_dir = or_die(string_copy(json_get_text(report, "directory", "")));
    } else if (text_equals(event, "alive") || text_equals(event, "stalled")) {
        set_stall(job, rank, text_equals(event, "stalled") ? report : NULL);
    } else if (text_equals(event, "signalled")) {
        job->polls |= json_get_bool(report, "polls");
        rank->called |= json_get_int(report, "calls", 0) > 0;
        if (!job->stop_signal)
            job->stop_signal = (int)json_get_int(report, "signal", 0);
    } else if (text_equals(event, "crashed") || text_equals(event, "traced")) {
        take_ending(job, index, report);
    } else if (text_equals(event, "ended") && !rank->ended) {
        take_ending(job, index, report);
        set_stall(job, rank, NULL);
        rank->ended = true;
        job->ended++;
        job->last_exit = job->clock;
    } else if (text_equals(event, "drained")) {
        rank->drained = true;
    }
}

bool job_all_called(const job_t *job)
{
    for (int rank = 0; rank < job->size; rank++)
        if (!job->ranks[rank].ended && !job->ranks[rank].called)
            return false;
    return true;
}

bool job_all_drained(const job_t *job)
{
    for (int rank = 0; rank < job->size; rank++) {
        /* A rank that crashed is held until its stack has been read. */
        bool awaits_stack = rank == job->failed_rank && !job->ranks[rank].ended;
        if (awaits_stack || (!job->ranks[rank].ended && !job->ranks[rank].drained))
            return false;
    }
    return true;
}

bool job_rank_is_silent(const job_t *job, int index)
{
    const job_rank_t *rank = &job->ranks[index];
    double allowed_s = 2 * heartbeat_interval_s(job->hang_timeout_s, job->size) + REPORT_DELAY_S;
    /* One that has stalled says nothing more until its next level. */
    if (rank->stall
        && (job->hang_timeout_s == 0 || json_get_int(rank->stall, "level", 0) >= STALL_TIMEOUT))
        return false;
    return rank->host && !rank->ended
           && job->clock - rank->heard > allowed_s + (rank->stall ? job->hang_timeout_s : 0);
}

stall_level_t job_watch(job_t *job, double elapsed_s)
{
    job->clock += MIN(elapsed_s, LONGEST_COUNTED_GAP_S);
    /* The rank that the others were waiting for may end before they can report having moved. */
    bool is_settling = job->ended && job->clock - job->last_exit < REPORT_DELAY_S;
    if (!job->stalled || job->is_ending || is_settling)
        return STALL_NONE;
    int64_t least = STALL_TIMEOUT;
    bool any_overdue = false;
    for (int index = 0; index < job->size; index++) {
        const job_rank_t *rank = &job->ranks[index];
        any_overdue |= json_get_bool(rank->stall, "overdue");
        if (!rank->ended && !job_rank_is_silent(job, index))
            least = MIN(least, json_get_int(rank->stall, "level", STALL_NONE));
    }
    if (!any_overdue || least == STALL_NONE)
        return STALL_NONE;
    if (least == STALL_TIMEOUT && job->hang_timeout_s > 0)
        return STALL_TIMEOUT;
    bool is_news = !job->warned;
    job->warned = true;
    return is_news ? STALL_WARNING : STALL_NONE;
}
