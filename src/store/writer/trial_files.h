/* What the writer thread does with the merged stream: result.json, its views, params.json and
 * trial.json. For one thread. */
#pragma once

#include "aggregate/frames.h"
#include "store/writer/guard.h"
#include "store/writer/loss_watch.h"
#include "store/writer/progress_notes.h"

typedef struct trial_files trial_files_t;

typedef struct trial_files_setup {
    trial_t *trial; /* with its attempt begun. It must outlive the files */
    names_t *names;
    const settings_t *settings;
    int world_size;
    trial_start_t start;
    stepping_t stepping;
    /* Optional. It is shown the rows that the trial has already, and then each new one. */
    void (*observe_row)(void *observer, const row_t *row);
    void *observer;
    int64_t origin_ms; /* the clock_now_ms from which rank 0's segments count their time */
    guard_t *guard;
    loss_watch_t *losses;
    stopwatch_t *stopwatch;
    const char *_Atomic *loss; /* set to lock_describe_loss once the trial is lost for good */
} trial_files_setup_t;

/* Rewinds the rows to the first step, and saves trial.json. */
train_status_t trial_files_open(const trial_files_setup_t *setup, trial_files_t **files);
/* The same again, further back, for an attempt that has had no row so far. */
train_status_t trial_files_restart(trial_files_t *files, const trial_start_t *start);
void trial_files_destroy(trial_files_t *files);

/* Only buffers. */
void trial_files_take(trial_files_t *files, const frame_t *frame);

/* After a failure the rows stay buffered, and the file holds whole lines only. */
train_status_t trial_files_flush(trial_files_t *files);
/* Counts the buffered rows as dropped. */
void trial_files_discard(trial_files_t *files);

/* After a flush: makes the rows durable, and gives what a checkpoint's manifest keeps of them. */
train_status_t trial_files_sync(trial_files_t *files, json_t **state);

/* A snapshot's rows are whole once the stream has passed a position. This member of a note names
 * that, as [step, part], and the writer then makes a mark. */
#define NOTE_MARK "mark"

/* Is one due before this frame is taken? With NULL, is one due now? */
bool trial_files_reach_mark(trial_files_t *files, const frame_t *frame);
/* After a flush. It has "rows" and "finite_step" for a manifest, and "carried", which is what
 * lines_put_back takes, by the name of each file. It is NULL if the run may have diverged. */
train_status_t trial_files_mark(trial_files_t *files, json_t **mark);

/* Does a little of what can wait, and returns how long the rest can. */
double trial_files_maintain(trial_files_t *files);

/* Call it until *done. TRIAL_UNKNOWN leaves it to the launcher to record the end. */
train_status_t trial_files_finish(trial_files_t *files, trial_status_t status,
                                  const failure_t *failure, bool *done);
