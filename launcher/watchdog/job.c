#include "watchdog/job.h"

#include "rank/collective_counts.h"
#include "tools/memory.h"

/* On a host with more ranks than cores, reading their stacks takes seconds. */
#define EXAMINING_AT_MOST_S 20.0

void job_init(job_t *job, int size, const settings_t *settings)
{
    *job = (job_t){.size = size,
                   .hang_timeout_s = settings->hang_timeout,
                   .ranks = or_die(memory_zeroed((size_t)size, sizeof(job_rank_t))),
                   .failed_rank = -1,
                   .last_step = -1,
                   .deserter = -1};
    for (int rank = 0; rank < size; rank++)
        job->ranks[rank].step = -1;
}

void job_free(job_t *job)
{
    for (int rank = 0; rank < job->size; rank++) {
        free(job->ranks[rank].host);
        schema_destroy(&report_schema, job->ranks[rank].stall);
        schema_destroy(&report_schema, job->ranks[rank].wait);
        schema_destroy(&report_schema, job->ranks[rank].examined);
        schema_destroy(&flight_report_schema, job->ranks[rank].flight);
    }
    free(job->ranks);
    free(job->trial_dir);
    schema_destroy(&report_schema, job->failure);
}

static void set_stall(job_t *job, job_rank_t *rank, const report_t *report)
{
    /* Progress, or an end, after the outcome would erase the evidence. */
    if (job->is_ending)
        return;
    job->stalled += (report != NULL) - (rank->stall != NULL);
    job->warned = job->warned && (report || !rank->stall);
    schema_destroy(&report_schema, rank->stall);
    rank->stall = schema_copy(&report_schema, report);
    rank->heard_of_stall = job->clock;
}

/* A killed rank is heard of only when it has been reaped, and by then another may have failed for
 * want of it. No failure gets a rank killed, but for the starter's answer to an abort, or to us. */
static bool is_first_failure(const job_t *job, int index, const report_t *report)
{
    if (!job->failure)
        return !job->is_ending;
    return report->signal == SIGKILL && index != job->failed_rank && job->failure->signal != SIGKILL
           && !job_is_aborting(job) && !job->is_being_killed;
}

static void take_ending(job_t *job, int index, const report_t *report)
{
    if (report->failed && is_first_failure(job, index, report)) {
        schema_destroy(&report_schema, job->failure);
        job->failed_rank = index;
        job->failure = or_die(schema_copy(&report_schema, report));
    }
    job->is_traced |= index == job->failed_rank && report->event == REPORT_TRACED;
    if (index == job->failed_rank && report->event == REPORT_TRACED)
        string_assign(&job->failure->circumstances->backtrace, report->circumstances->backtrace);
    /* A program that dies of our own SIGTERM, as we end a failed job, has not been preempted. */
    bool is_our_doing =
        job->is_ending && !job->was_asked_to_stop && report->stop_reason == TRAIN_STOP_SIGNAL;
    if (!job->stop_reason && !is_our_doing)
        job->stop_reason = report->stop_reason;
}

static collective_counts_t counts_of(const report_t *wait)
{
    return (collective_counts_t){(uint32_t)wait->library_collectives,
                                 (uint32_t)wait->mpi_collectives};
}

/* An old report does no harm here: a collective that it tells of has been made by every rank. */
static void check_desertion(job_t *job, int finalizing, int waiting)
{
    const report_t *gone = job->ranks[finalizing].wait, *left = job->ranks[waiting].wait;
    if (job->deserter < 0 && gone && left && gone->finalizing && !left->finalizing
        && collective_is_deserted(counts_of(left), counts_of(gone))
        && text_equals(gone->directory, left->directory)) {
        job->deserter = finalizing;
        job->deserted = waiting;
    }
}

static void take_wait(job_t *job, int index, const report_t *report)
{
    schema_destroy(&report_schema, job->ranks[index].wait);
    job->ranks[index].wait = schema_copy(&report_schema, report);
    for (int other = 0; other < job->size && !job->is_ending; other++)
        check_desertion(job, report->finalizing ? index : other,
                        report->finalizing ? other : index);
}

void job_settle(job_t *job)
{
    job->unsettled_until = job->clock + REPORT_DELAY_S;
}

static void take(job_t *job, int index, const report_t *report)
{
    job_rank_t *rank = &job->ranks[index];
    report_event_t event = report->event;
    job->warned = job->warned && !job_rank_is_silent(job, index);
    rank->heard = job->clock;
    rank->is_examining = event == REPORT_EXAMINING;
    if (!job->is_ending && report->step >= 0)
        rank->step = report->step;
    job->last_step = MAX(job->last_step, report->step);

    if (event == REPORT_STARTED && !rank->host) {
        rank->host = or_die(string_copy(report->host ? report->host : ""));
        rank->marks_survival = report->marks_survival;
        job->started++;
    } else if (event == REPORT_TRIAL && !job->trial_dir) {
        string_assign(&job->trial_dir, report->directory);
    } else if (event == REPORT_ALIVE || event == REPORT_STALLED) {
        set_stall(job, rank, event == REPORT_STALLED ? report : NULL);
    } else if (event == REPORT_EXAMINED) {
        schema_destroy(&report_schema, rank->examined);
        rank->examined = schema_copy(&report_schema, report);
        job->stacks_due = job->clock + STACKS_WITHIN_S;
    } else if (event == REPORT_WAITING) {
        take_wait(job, index, report);
    } else if (event == REPORT_SIGNALLED) {
        job->had_control_signal |= report->control_signals > 0;
        job->was_asked_to_stop |= !job->is_ending;
        job->polls |= report->polls;
        job->saving += report->is_saving - rank->is_saving;
        job->has_cut_save |= job->is_ending && (report->is_saving || rank->is_saving);
        rank->is_saving = report->is_saving;
        rank->signalled |= report->control_signals > 0;
        job->stop_signal = job->stop_signal ? job->stop_signal : report->signal;
    } else if (event == REPORT_CRASHED || event == REPORT_TRACED) {
        take_ending(job, index, report);
    } else if (event == REPORT_ENDED && !rank->ended) {
        take_ending(job, index, report);
        set_stall(job, rank, NULL);
        rank->ended = true;
        job->ended++;
        /* The rank that the others were waiting for may end before they can report having moved. */
        job_settle(job);
    }
    rank->drained |= event == REPORT_DRAINED;
}

/* Copies of the report are kept, and need none. Its source is the caller's. */
static void drop_flight_record(report_t *report)
{
    schema_destroy(&flight_report_schema, report->flight);
    report->flight = NULL;
    json_decref(report->source);
    report->source = NULL;
}

void job_take_report(void *job, int rank, const json_t *object)
{
    report_t *report = or_die(schema_create(&report_schema, object));
    if (!report->circumstances)
        report->circumstances = or_die(schema_create(&failure_schema, NULL));
    if (rank >= 0 && rank < ((job_t *)job)->size) {
        if (report->flight)
            SWAP(((job_t *)job)->ranks[rank].flight, report->flight);
        drop_flight_record(report);
        take(job, rank, report);
    }
    schema_destroy(&report_schema, report);
}

bool job_all_signalled(const job_t *job)
{
    for (int rank = 0; rank < job->size; rank++)
        if (!job->ranks[rank].ended && !job->ranks[rank].signalled)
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

static double silence_s(const job_t *job, const job_rank_t *rank)
{
    return job->clock - MAX(rank->heard, job->excused_until);
}

bool job_rank_is_silent(const job_t *job, int index)
{
    const job_rank_t *rank = &job->ranks[index];
    double allowed_s = 2 * heartbeat_interval_s(job->hang_timeout_s, job->size) + REPORT_DELAY_S;
    allowed_s += rank->is_examining ? EXAMINING_AT_MOST_S : 0;
    return rank->host && !rank->ended && silence_s(job, rank) > allowed_s;
}

/* What its silence would amount to, were it a stall. */
static stall_level_t silence_level(const job_t *job, const job_rank_t *rank)
{
    double silent_s = silence_s(job, rank) - heartbeat_interval_s(job->hang_timeout_s, job->size)
                      - REPORT_DELAY_S;
    if (job->hang_timeout_s > 0 && silent_s >= job->hang_timeout_s)
        return STALL_TIMEOUT;
    return silent_s >= LEAST_STALL_WARNING_S ? STALL_WARNING : STALL_NONE;
}

stall_level_t job_watch(job_t *job, double elapsed_s)
{
    job->clock += MIN(elapsed_s, LONGEST_COUNTED_GAP_S);
    if (job->is_ending || job->clock < job->unsettled_until)
        return STALL_NONE;
    int64_t least = STALL_TIMEOUT, least_silence = STALL_TIMEOUT;
    bool any_overdue = false, any_silent = false;
    for (int index = 0; index < job->size; index++) {
        const job_rank_t *rank = &job->ranks[index];
        any_overdue |= rank->stall && rank->stall->overdue;
        if (job_rank_is_silent(job, index)) {
            any_silent = true;
            least_silence = MIN(least_silence, silence_level(job, rank));
        } else if (!rank->ended) {
            least = MIN(least, rank->stall ? rank->stall->level : STALL_NONE);
        }
    }
    /* With no rank left to say that it is overdue, the silence itself must have lasted. */
    if (!any_overdue && any_silent) {
        any_overdue = true;
        least = MIN(least, least_silence);
    }
    if (!any_overdue || least == STALL_NONE)
        return STALL_NONE;
    if (least == STALL_TIMEOUT && job->hang_timeout_s > 0)
        return STALL_TIMEOUT;
    bool is_news = !job->warned;
    job->warned = true;
    return is_news ? STALL_WARNING : STALL_NONE;
}
