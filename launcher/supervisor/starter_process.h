/* A running mpirun or srun, and the streams to and from it. */
#pragma once

#include "logs/output.h"
#include "scan/scan.h"
#include "watchdog/job.h"

typedef struct starter_process {
    /* Set these three first. */
    job_t *job;
    output_t *output;
    scan_t *scan; /* or NULL */

    pid_t pid;
    double last_heard;
    bool exited;
    int exit_status;
    int streams[2]; /* its stdout and stderr */
    buffer_t received[2];
    buffer_t *reports; /* an unfinished line for each rank */
    int keyboard;      /* where to copy a terminal's input; -1 if it has our stdin itself */

    buffer_t messages; /* its own words, as far as they fit */
    size_t messages_shown;
} starter_process_t;

train_status_t starter_process_start(starter_process_t *process, const strings_t *command,
                                     const strings_t *variables);

/* Waits up to `longest_s` for output, or for `signals` to be readable, and handles the output. */
void starter_process_poll(starter_process_t *process, int signals, double longest_s);
void starter_process_signal(const starter_process_t *process, int signal_number);

/* Prints the messages that have not been yet. */
void starter_process_show_messages(starter_process_t *process);

void starter_process_free(starter_process_t *process);
