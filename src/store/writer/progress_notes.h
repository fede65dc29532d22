/* Keeps trial.json and params.json up to date while an attempt runs: its steps, its times, its
 * parameters and what it has dropped. For the writer's thread. */
#pragma once

#include "store/checkpoint/manifest.h"
#include "store/writer/stopwatch.h"
#include "store/writer/trial_params.h"

typedef struct trial_start {
    int64_t step;
    const char *checkpoint;     /* or NULL */
    const manifest_t *manifest; /* if that is one of this trial's own; else NULL */
} trial_start_t;

/* Rank 0's calls of train_step. */
typedef struct stepping {
    const atomic_bool *has_begun;
    const _Atomic int64_t *first, *latest;
} stepping_t;

/* The members of a note that count here. The first three are objects, by name. */
#define NOTE_PARAMS "params"           /* those that were just read */
#define NOTE_METRICS "metrics"         /* their descriptions */
#define NOTE_CHECKPOINT "checkpoint"   /* its next step. The next sync is for this one */
#define NOTE_TOTAL_STEPS "total_steps" /* a number */
#define NOTE_FAILED_CHECKPOINT "failed_checkpoint" /* true */
/* The local storage that is about to get some; or false, if a good end makes them needless. */
#define NOTE_SNAPSHOTS "snapshots"

typedef struct progress_notes {
    trial_t *trial;
    trial_params_t params;
    stepping_t stepping;
    stopwatch_t *stopwatch;
    double attempt_began, last_step_began; /* on clock_now. The writer sets the second */
    bool stepping_proves;                  /* a step */
    int64_t proving_step;                  /* a row or a checkpoint from this step on proves one */
    bool are_urgent;                       /* no row may be written until they are saved */
    bool has_changed;                      /* the record */
    bool are_snapshots_spent;
    double next_save;
    uint64_t dropped_earlier;
} progress_notes_t;

/* Into zeroed ones, whose `params` must be closed whatever happens. */
train_status_t progress_notes_open(progress_notes_t *notes, trial_t *trial, stepping_t stepping,
                                   stopwatch_t *stopwatch);
/* These three save. The last takes the failure, which may be NULL. */
train_status_t progress_notes_restart(progress_notes_t *notes, const trial_start_t *start);
train_status_t progress_notes_save(progress_notes_t *notes);
train_status_t progress_notes_fail(progress_notes_t *notes, failure_t *failure);

void progress_notes_take(progress_notes_t *notes, const json_t *note);
/* A rank has logged in that step. */
void progress_notes_see_step(progress_notes_t *notes, int64_t step);
void progress_notes_count_dropped(progress_notes_t *notes, uint64_t in_attempt);
/* Saves if that is due. If it will be, *idle_s becomes how long that can wait. */
train_status_t progress_notes_maintain(progress_notes_t *notes, double now, double *idle_s);

/* At the attempt's end, in this order. */
void progress_notes_stop_clock(progress_notes_t *notes, trial_status_t status);
void progress_notes_conclude(progress_notes_t *notes, trial_status_t status);
