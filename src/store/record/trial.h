/* A trial directory that this process holds the lock of, and its trial.json. For one thread at a
 * time. docs/trial-directory.md describes the record. */
#pragma once

#include "store/record/lock.h"

#include <jansson.h>

typedef struct trial {
    char *directory;
    json_t *record;
    lock_t *lock;
} trial_t;

typedef struct hex_id {
    char text[9];
} hex_id_t;

hex_id_t hex_id_random(void);

/* Refuses a format that this version does not know. */
train_status_t trial_load_record(const char *directory, json_t **record);

/* Both take the lock for `job`. The first makes the directory, which must be new if `exclusive`. */
train_status_t trial_create(const char *directory, const char *id, const char *name,
                            const char *experiment, const char *job, bool exclusive,
                            trial_t **trial);
train_status_t trial_open(const char *directory, const char *job, trial_t **trial);

/* Takes the reference to `value`. */
train_status_t trial_set(trial_t *trial, const char *key, json_t *value);
/* The record is rewritten often, so it lists only the first ranks. A larger job's are all written,
 * once, to a file of their own. */
train_status_t trial_set_ranks(trial_t *trial, json_t *ranks);
/* Fails once the lock has been lost, after which nothing may be written. */
train_status_t trial_check_held(const trial_t *trial);
/* Works on a full disk, through the space that an attempt reserves. */
train_status_t trial_save(trial_t *trial);

/* The latest attempt's object, or NULL. */
json_t *trial_attempt(const json_t *record);

/* Marks the trial as running, unless the latest attempt has this id already. Does not save. */
train_status_t trial_begin_attempt(trial_t *trial, const char *attempt_id, const json_t *settings,
                                   json_t *command);
/* Saves. `failure` may be NULL. */
train_status_t trial_end_attempt(trial_t *trial, const char *status, json_t *failure);

/* The status of a trial that ends well after being told of this train_stop_reason_t. */
const char *trial_status_after(int stop_reason);

/* Releases the lock. */
void trial_close(trial_t *trial);
