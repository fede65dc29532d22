/* What a wrapper tells whoever watches the job. */
#pragma once

#include "protocol/flight_report.h"
#include "store/record/failure.h"

typedef enum report_event {
    REPORT_STARTED = 1,
    REPORT_TRIAL, /* from the rank that writes it */
    REPORT_ALIVE,
    REPORT_STALLED,
    REPORT_SIGNALLED,
    REPORT_CRASHED,
    REPORT_TRACED, /* the backtrace of that crash */
    REPORT_ENDED,
    REPORT_DRAINED,
    REPORT_WAITING,   /* it has been in one collective, or in its finalize, for a while */
    REPORT_PAUSED,    /* it has made no new collective for a moment */
    REPORT_EXAMINING, /* it is about to read a stalled rank's stacks */
    REPORT_STILL,     /* in place of REPORT_ALIVE, while the rank is stalled */
    REPORT_EXAMINED,  /* as of a stall, but because `trainctl stacks` has asked */
} report_event_t;

typedef struct report {
    json_t *source;
    report_event_t event;
    int64_t step; /* -1 until the rank has begun one */
    char *host, *directory;
    flight_report_t *flight; /* where the collectives may explain what has happened */
    bool marks_survival;     /* of a start: see protocol/survivors.h */

    /* Of a stall. */
    int level;    /* a stall_level_t */
    bool overdue; /* the rank owes progress */
    bool waits_for_storage;
    double still_s;
    char *activity, *call, *python_line;

    /* Of a wait, with `call` and `directory`: its collective_counts_t. */
    int64_t library_collectives, mpi_collectives;
    bool finalizing;

    /* Of a request to stop. */
    bool polls, is_saving; /* it is sent again when the second changes */
    int control_signals;   /* how many of the supervisor's it has had */

    /* Of a crash or an end. */
    int signal, exit_status, stop_reason;
    bool failed, oom, aborted;
    bool is_permanent;    /* a restart cannot help */
    bool needs_storage;   /* it has failed only for having started from a snapshot */
    bool failed_to_start; /* and has said why */

    /* Of a stall or a failure: the span, memory, last lines, message and backtrace. */
    failure_t *circumstances;
} report_t;

extern const schema_t report_schema;

/* Without a supervisor, wrappers report to one of their number through a directory in the trial.
 * Each batch of reports is a file, which the reader deletes. */
path_t file_channel_path(const char *trial_dir, const char *attempt_id);

/* For the reader. It also removes those of earlier attempts. */
void file_channel_open(const char *channel);
void file_channel_read(const char *channel,
                       void (*take)(void *data, int rank, const json_t *report), void *data);

/* Empties the array `reports`, unless the channel is not there. */
bool file_channel_send(const char *channel, int rank, json_t *reports);
