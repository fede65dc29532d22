/* What the writer thread does with the merged stream: result.json, its views, params.json and
 * trial.json. For one thread. */
#pragma once

#include "aggregate/frames.h"
#include "store/record/trial.h"
#include "tune/pruner.h"

typedef struct journal journal_t;

typedef struct journal_setup {
    trial_t *trial; /* with its attempt begun. It must outlive the journal */
    names_t *names;
    const json_t *settings;
    int world_size;
    int64_t first_step;
    const json_t *manifest; /* of this trial's own checkpoint that the run starts from, or NULL */
    referee_t *referee;
} journal_setup_t;

/* Rewinds the rows to the first step, and saves trial.json. */
train_status_t journal_open(const journal_setup_t *setup, journal_t **journal);
void journal_destroy(journal_t *journal);

/* Only buffers. A note is a JSON object with any of:
 *   params       those that were just read
 *   metrics      descriptions, by name
 *   record       members to set in trial.json
 *   checkpoint   {name, next_step}: the next sync is for this one */
void journal_take(journal_t *journal, const frame_t *frame);

/* After a failure the rows stay buffered, and the file holds whole lines only. */
train_status_t journal_flush(journal_t *journal);
/* Counts the buffered rows as dropped. */
void journal_discard(journal_t *journal);

/* After a flush: makes the rows durable, and gives what a checkpoint's manifest keeps of them. */
train_status_t journal_sync(journal_t *journal, json_t **state);

/* Does a little of what can wait, and returns how long the rest can. */
double journal_maintain(journal_t *journal);

/* Call it until *done. `status` is for trial.json; NULL leaves that to the launcher. */
train_status_t journal_finish(journal_t *journal, const char *status, json_t *failure, bool *done);
