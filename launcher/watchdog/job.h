/* What is known about every rank of one attempt, from the wrappers' reports.
 *
 * A report is a JSON object with `event`, the rank's `step` if it has begun one, and:
 *   started     host
 *   trial       directory (from the rank that writes it)
 *   alive       -
 *   stalled     level, overdue, still_s, usual_step_s, activity, call, stack, and circumstances
 *   signalled   signal, polls, calls (how many of the supervisor's it has had)
 *   crashed     failed, circumstances, and either signal and exit_status, or aborted and stack
 *   traced      stack
 *   ended       exit_status, signal, stop_reason; or failed, oom, message, circumstances, and
 *               is_permanent if a restart cannot help
 *   drained     -
 * Circumstances are span (if one is open), memory_bytes, peak_memory_bytes and last_lines. */
#pragma once

#include "base/json.h"
#include "watchdog/pace.h"

typedef struct job_rank {
    char *host; /* NULL until it has started */
    int64_t step;
    double heard;
    json_t *stall; /* its latest such report, until it advances */
    bool ended, called, drained;
} job_rank_t;

typedef struct job {
    int size;
    double hang_timeout_s;
    double clock; /* it leaves out any time for which we were not listening */
    double last_exit;
    job_rank_t *ranks;
    int started, ended, stalled;

    char *trial_dir;
    int failed_rank; /* the first; -1 for none */
    json_t *failure; /* its reports, merged */
    bool is_ending;  /* we are ending the job, so nothing more is anybody's fault */
    int stop_signal, stop_reason;
    bool polls, warned;
} job_t;

void job_init(job_t *job, int size, const json_t *settings);
void job_free(job_t *job);

void job_take_report(job_t *job, int rank, json_t *report);

/* The first failure is a call of MPI_Abort. The starter is about to end the job by itself, and its
 * exit status is the only way to learn the call's. */
#define ABORT_TAKES_AT_MOST_S 2.5
static inline bool job_is_aborting(const job_t *job)
{
    return json_get_bool(job->failure, "aborted");
}

/* Has every rank that is still running answered a supervisor's first call; or been drained? */
bool job_all_called(const job_t *job);
bool job_all_drained(const job_t *job);

/* Its wrapper has stopped reporting: it, or its host, is frozen or cut off. */
bool job_rank_is_silent(const job_t *job, int rank);

/* Advances the clock. Gives STALL_WARNING once for each stall, and STALL_TIMEOUT for a hang. */
stall_level_t job_watch(job_t *job, double elapsed_s);
