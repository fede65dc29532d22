/* What is known about every rank of one attempt, from the wrappers' reports. */
#pragma once

#include "config/settings.h"
#include "protocol/report.h"
#include "watchdog/pace.h"

typedef struct job_rank {
    char *host; /* NULL until it has started */
    int64_t step;
    double heard, heard_of_stall;
    report_t *stall;         /* its latest such report, until it advances */
    report_t *wait;          /* its latest such report */
    report_t *examined;      /* until live_stacks_serve has used it */
    flight_report_t *flight; /* its latest */
    bool marks_survival, is_examining;
    bool ended, signalled, is_saving, drained;
} job_rank_t;

typedef struct job {
    int size;
    double hang_timeout_s;
    double clock;           /* it leaves out any time for which we were not listening */
    double unsettled_until; /* reports may be out of date until then */
    double excused_until;   /* no rank owed a heartbeat before then */
    job_rank_t *ranks;
    int started, ended, stalled;

    double stacks_due; /* when live_stacks_serve waits no longer; 0 unless they are wanted */

    char *trial_dir;
    int failed_rank;   /* the first; -1 for none */
    report_t *failure; /* its first report of that, with the backtrace of a later one */
    /* A rank that has finalized while another needs it, and that other; -1 for none. */
    int deserter, deserted;
    bool is_ending;       /* we are ending the job, so nothing more is anybody's fault */
    bool is_being_killed; /* the starter has been told to end it */
    int stop_signal, stop_reason;
    int saving;        /* ranks, once they have been signalled */
    bool has_cut_save; /* one was under way as we ended the job */
    int64_t last_step; /* that any rank has begun; -1 for none */
    bool polls, warned, had_control_signal;
    bool was_asked_to_stop; /* before we began to end it */
    bool is_traced;         /* the failed rank's backtrace has been read, or found unreadable */
} job_t;

void job_init(job_t *job, int size, const settings_t *settings);
void job_free(job_t *job);

/* For a job_t, and a report_t as JSON. It ignores a rank that the job does not have. */
void job_take_report(void *job, int rank, const json_t *report);

/* The first failure is a call of MPI_Abort. The starter is about to end the job by itself, and its
 * exit status is the only way to learn the call's. */
static inline bool job_is_aborting(const job_t *job)
{
    return job->failure && job->failure->aborted;
}

/* Has every rank that is still running answered a supervisor's first control signal; or been
 * drained? */
bool job_all_signalled(const job_t *job);
bool job_all_drained(const job_t *job);

/* Its wrapper has stopped reporting: it, or its host, is frozen or cut off. */
bool job_rank_is_silent(const job_t *job, int rank);

/* Judges no stall until fresh reports have had time to come. */
void job_settle(job_t *job);

/* Advances the clock. Gives STALL_WARNING once for each stall, and STALL_TIMEOUT for a hang. */
stall_level_t job_watch(job_t *job, double elapsed_s);
