/* The process between the starter and one rank. It places the program, runs it, and reports on it.
 * Its own signals: SIGUSR1, SIGTERM and SIGINT ask the program to stop. A supervisor's first
 * SIGUSR2 does the same with SIGTERM, and its next has the metrics drained. */
#pragma once

#include "protocol/report.h"
#include "site/launched_rank.h"
#include "stacks/stacks.h"
#include "starters/starter.h"
#include "ui/arguments.h"
#include "watchdog/pace.h"
#include "wrapper/program.h"

typedef struct wrapper {
    /* Set these, then call wrapper_start. */
    const settings_t *settings;
    const launch_spec_t *spec;
    launched_rank_t place;
    const starter_kind_t *starter; /* the supervisor's; NULL if there is none */
    bool ignores_interrupt;        /* the supervisor does */
    output_f on_output;
    void (*on_report)(void *data, json_t *report); /* a report_t */
    void *data;

    program_t program;
    path_t survivor_mark; /* empty unless this wrapper speaks for its host */
    int signals;
    pid_t parent;
    bool orphaned;  /* the starter is gone */
    bool dismissed; /* the job is over, and the starter has said to go */
    bool failed;    /* it has reported a failure */

    pace_t pace;
    stall_level_t stall_level;
    double in_storage_s; /* for how long it has been seen waiting for that, without a break */
    double last_turn, last_tick, last_heartbeat, next_measure;

    /* The call that the rank was last seen in, and for how long it has been. */
    collective_counts_t collectives;
    bool finalizing, told_of_wait;
    double waiting_s, failed_for_s;

    /* How many collectives it had made at the last tick, and in the last such report. */
    uint64_t calls_seen, calls_told;
    double next_pause_report;

    int stop_signal, control_signals;
    bool told_of_trial, told_of_crash, told_of_end, told_of_drain, told_of_stop, told_is_saving;
    bool told_to_relink, told_of_silence;
    unsigned examinations; /* that have been asked for, and made */
    double drain_deadline;
} wrapper_t;

/* If the program cannot start, that is reported as its end. */
void wrapper_start(wrapper_t *wrapper, char *const *command);

/* Waits for something to happen, at most `longest_s`, and deals with it. */
void wrapper_turn(wrapper_t *wrapper, double longest_s);

/* Has the library save what was logged. A report follows. */
void wrapper_drain(wrapper_t *wrapper);

/* Kills what is left of the program, and passes on its last output. */
void wrapper_finish(wrapper_t *wrapper);

/* trainrun as the wrapper of one rank. Both return the exit status. */

/* A supervisor has started it. */
int run_supervised_wrapper(void);
/* The user's own mpirun or srun has. */
int run_independent_wrapper(const arguments_t *arguments, const launched_rank_t *place);

/* What a wrapper finds out about its program. The caller clears each report. */
report_t describe_crash(program_t *program);
/* Or an abort, with all its threads. */
report_t trace_crash(const program_t *program);
report_t describe_abort(program_t *program);
/* For one that has called train_fail, and finalized, but does not exit. */
report_t describe_lingering_failure(const program_t *program);
report_t describe_wait(const program_t *program, collective_counts_t counts, bool finalizing);
/* `stop_signal` is the one that the program has had, or 0. */
report_t describe_end(const program_t *program, int stop_signal);
report_t describe_stall(const program_t *program, const pace_t *pace, stall_level_t level);
report_t describe_on_request(const program_t *program, const pace_t *pace);

/* The first is NULL if the program keeps no flight record. A larger job's ranks tell less. */
flight_report_t *flight_read(const program_t *program, int ranks);
uint64_t flight_count_calls(const program_t *program);
