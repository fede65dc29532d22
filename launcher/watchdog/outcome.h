/* How an attempt ended: for the exit status, for trial.json, and for a person. */
#pragma once

#include "store/record/trial.h"
#include "watchdog/collectives.h"

typedef struct outcome {
    trial_status_t status;
    int exit_status;
    failure_t *failure; /* NULL unless it has failed */
    bool is_permanent;  /* a restart cannot help */
    bool needs_storage; /* one from the storage can, where this began from a snapshot */
    int64_t last_step;  /* these three are from outcome_note_progress */
    bool has_cut_save, has_started_all;
    buffer_t summary; /* for the terminal and error.txt */
    buffer_t details; /* for error.txt alone */
} outcome_t;

/* For a job in which nothing went wrong: finished, or stopped by request. */
outcome_t outcome_of_clean_end(int stop_reason);
outcome_t outcome_of_failed_rank(const job_t *job);
outcome_t outcome_of_hang(const job_t *job);
outcome_t outcome_of_desertion(const job_t *job);
/* For a job that the starter ended or could not begin. `messages` are its own. */
outcome_t outcome_of_starter(const job_t *job, const char *starter, int exit_status,
                             const char *messages, const char *unreached_hosts);

/* Makes a failure that of a lost host. What was said of it stays, as details, unless `is_useful`.
 */
void outcome_blame_host(outcome_t *outcome, const job_t *job, const char *host, const char *sign,
                        bool is_useful);
/* Makes any outcome that of the guard, if it has tripped in the trial's latest attempt. True if
 * that is news. */
bool outcome_take_divergence(outcome_t *outcome, const char *trial_dir);

void outcome_note_progress(outcome_t *outcome, const job_t *job);
/* After a preemption, says which steps are in no checkpoint, if there are any. */
void outcome_say_lost_steps(const outcome_t *outcome, const char *trial_dir);

void outcome_free(outcome_t *outcome);

/* Records it in a trial whose writer is gone. With `is_last`, also tidies what that left. */
train_status_t outcome_record(outcome_t *outcome, trial_t *trial, bool is_last);

/* Describes a job in which nothing advances: ranks in the same state together, and the odd ones
 * out. */

#define STORAGE_STALL_ADVICE \
    "the storage does not answer, or is very slow; check its mount and its server"

/* A rank waits for the storage, and so no rank is to blame. */
bool stall_is_of_storage(const job_t *job);

/* Returns the lowest suspect, or -1 if the ranks all look alike. Sets what the flight records say.
 */
int stall_report(const job_t *job, finding_t *finding, buffer_t *out);

/* Prints that report as a warning. */
void stall_warn(const job_t *job);
/* For a job that has ended well, though its ranks made different collectives. */
void mismatch_warn(const job_t *job);

/* Every distinct stack, with the ranks that have it. */
void stall_report_stacks(const job_t *job, buffer_t *out);
/* A line for each group of ranks that do the same, up to a limit, and for that of rank `shown`. */
void stall_report_states(const job_t *job, int shown, buffer_t *out);

/* live_stacks.c. For each turn of whoever watches the job. */
void live_stacks_serve(job_t *job);

/* Appends the text with each line indented. */
void buffer_append_indented(buffer_t *out, const char *indent, const char *text);
