/* What the writer thread does with the merged stream: result.json, its views, params.json and
 * trial.json. For one thread. */
#pragma once

#include "aggregate/frames.h"
#include "store/record/trial.h"
#include "tune/pruner.h"

typedef struct trial_files trial_files_t;

typedef struct trial_files_setup {
    trial_t *trial; /* with its attempt begun. It must outlive the files */
    names_t *names;
    const json_t *settings;
    int world_size;
    int64_t first_step;
    const json_t *manifest; /* of this trial's own checkpoint that the run starts from, or NULL */
    referee_t *referee;
} trial_files_setup_t;

/* Rewinds the rows to the first step, and saves trial.json. */
train_status_t trial_files_open(const trial_files_setup_t *setup, trial_files_t **files);
void trial_files_destroy(trial_files_t *files);

/* Only buffers. A note is a JSON object with any of:
 *   params       those that were just read
 *   metrics      descriptions, by name
 *   record       members to set in trial.json
 *   checkpoint   {name, next_step}: the next sync is for this one */
void trial_files_take(trial_files_t *files, const frame_t *frame);

/* After a failure the rows stay buffered, and the file holds whole lines only. */
train_status_t trial_files_flush(trial_files_t *files);
/* Counts the buffered rows as dropped. */
void trial_files_discard(trial_files_t *files);

/* After a flush: makes the rows durable, and gives what a checkpoint's manifest keeps of them. */
train_status_t trial_files_sync(trial_files_t *files, json_t **state);

/* Does a little of what can wait, and returns how long the rest can. */
double trial_files_maintain(trial_files_t *files);

/* Call it until *done. `status` is for trial.json; NULL leaves that to the launcher. */
train_status_t trial_files_finish(trial_files_t *files, const char *status, json_t *failure,
                                  bool *done);
