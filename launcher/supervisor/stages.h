/* When an attempt is stopped or ended, and with which signals. It only decides: the caller gives it
 * the time, and sends the signals.
 *
 * The starter passes only SIGUSR1 and its control signal on to the wrappers, so a job is ended in
 * stages: a first control signal gives the programs SIGTERM, a second has their metrics drained,
 * and the end signal then kills them. A stop with a grace period is the first stage, or SIGUSR1,
 * alone. */
#pragma once

#include "watchdog/job.h"

typedef enum stage {
    STAGE_RUNNING,
    STAGE_STOPPING,
    STAGE_SIGNALLING,
    STAGE_DRAINING,
    STAGE_KILLING,
} stage_t;

typedef struct stages {
    /* Set these first. The rest starts as zeros. */
    job_t *job;
    const settings_t *settings;
    int control_signal, end_signal; /* the starter's */
    double time_limit;              /* infinite for none */
    bool may_restart;               /* so a host that has fallen silent is not waited for */

    stage_t stage;
    double stage_began, failed_for_s, unreached_for_s, doubted_for_s;
    double stop_due;     /* 0, or when to act on a signal that the wrappers may have had too */
    double saving_s;     /* since it was asked to stop */
    int stop_signal;     /* that VERDICT_STOP is for */
    bool signalled_here; /* trainrun itself was asked to stop */
    bool was_interrupted, sent_control_signal, told_of_save;
} stages_t;

typedef enum verdict {
    VERDICT_WAIT,
    VERDICT_WARN_OF_STALL,
    VERDICT_TELL_OF_SAVE,
    VERDICT_STOP, /* call stages_begin_stopping */
    /* For all the rest, call stages_begin_ending. */
    VERDICT_FAILED, /* a rank has, or the starter */
    VERDICT_DESERTED,
    VERDICT_HUNG,
    VERDICT_HAS_STOPPED,
    VERDICT_PREEMPTED,
    VERDICT_PREEMPTED_AT_ONCE,
    VERDICT_GRACE_IS_OVER,
    VERDICT_OUT_OF_TIME,
} verdict_t;

static inline bool stages_are_ending(const stages_t *stages)
{
    return stages->stage > STAGE_STOPPING;
}

/* For a signal to trainrun that asks for a stop. Ask the first before telling the second. */
bool stages_signal_is_urgent(const stages_t *stages, int signal_number);
verdict_t stages_take_signal(stages_t *stages, int signal_number, double now);

/* Each turn, until the ending has begun. `has_unreached_host` says that the starter seems to wait
 * for a host that it will never reach. */
verdict_t stages_watch(stages_t *stages, double now, double elapsed_s, bool has_unreached_host);

/* These give the signal to send to the starter, or 0. The last moves on by one stage at most. */
int stages_begin_stopping(stages_t *stages, double now);
int stages_begin_ending(stages_t *stages, double now);
int stages_continue_ending(stages_t *stages, double now);

/* The time for which trainrun was suspended counts towards no deadline but the time limit. */
void stages_skip(stages_t *stages, double suspended_s);
