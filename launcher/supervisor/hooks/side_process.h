/* A process beside the job. It writes straight into a log in the trial, so it never waits for us,
 * and we show what it has added there. Only side_process_end_now waits for it. */
#pragma once

#include "base/base.h"

/* For terminal_write. The ranks count up from 0, and trainrun and the starter down. */
enum {
    OWNER_ON_CHECKPOINT = -4,
    OWNER_ON_END = -5,
    OWNER_MLFLOW = -6
};

typedef struct side_process {
    /* Set these, and zero the rest. */
    const char *name, *log_name;
    int owner;
    bool is_shown;

    pid_t pid;    /* 0 unless it runs */
    path_t title; /* of this run, for messages */
    file_t log;
    uint64_t log_start, shown; /* bytes of the log */
    double began, deadline;
    double kill_at; /* 0 until it has been told to end */
    bool has_failed;
} side_process_t;

/* `subject` says what this run is for, or is NULL. A failure is reported, and leaves `pid` at 0. */
void side_process_start(side_process_t *process, const char *trial_dir, const char *subject,
                        char *const *command, const strings_t *variables);

/* Shows its output, ends it at its deadline, and reports a failure. True once, when it has gone. */
bool side_process_tend(side_process_t *process);

/* With all that it has started, and no report. */
void side_process_end_now(side_process_t *process);
