/* A trial directory that this process holds the lock of, and its trial.json. For one thread at a
 * time.  */
#pragma once

#include "config/launch_spec.h"
#include "store/record/lock.h"
#include "store/record/record.h"

typedef struct trial {
    char *directory;
    trial_record_t record;
    lock_t *lock;
} trial_t;

typedef struct hex_id {
    char text[9];
} hex_id_t;

hex_id_t hex_id_random(void);

/* Both take the lock for `job`. The first makes the directory, which must be new. */
train_status_t trial_create(const char *directory, const char *id, const char *name,
                            const char *experiment, const char *job, trial_t **trial);
train_status_t trial_open(const char *directory, const char *job, trial_t **trial);

/* The record is rewritten often, so it lists only the first ranks. A larger job's are all written,
 * once, to a file of their own. */
train_status_t trial_set_ranks(trial_t *trial, json_t *ranks);
/* Fails once the lock has been lost, after which nothing may be written. */
train_status_t trial_check_held(const trial_t *trial);
/* Works on a full disk, through the space that an attempt reserves. */
train_status_t trial_save(trial_t *trial);

/* Marks the trial as running, unless the latest attempt has this id already. Does not save. */
train_status_t trial_begin_attempt(trial_t *trial, const char *attempt_id,
                                   const settings_t *settings, char *const *command);
/* Sets the latest attempt's settings and parameters. It keeps those of the trial's own parameters
 * that are not given anew. Does not save. */
train_status_t trial_record_settings(trial_t *trial, const settings_t *settings);
/* What the attempt with this id is to run with, as config/recorded.h has it, and with the secrets
 * that `settings` give. It fails if one that was given earlier is not given again. */
train_status_t trial_compose_settings(trial_t *trial, const char *attempt_id,
                                      const settings_t *settings, json_t **composed);

/* Is that all that a kill before the first record has left? */
bool trial_never_started(const char *directory);

/* Saves. `failure` may be NULL. */
train_status_t trial_end_attempt(trial_t *trial, trial_status_t status, const failure_t *failure);

/* Releases the lock. */
void trial_close(trial_t *trial);
