/* The parameters of the attempt that is being written, and params.json, which has the trial's own.
 * A continued trial's own change only once the attempt has taken a step. For one thread. */
#pragma once

#include "store/record/trial.h"

typedef struct trial_params {
    trial_t *trial;
    json_t *own; /* as params.json has them, or soon will */
    bool is_unsaved;
    attempt_record_t *attempt;
    const attempt_record_t *before; /* the trial's own attempt until now, or NULL */
    int64_t first_checkpoint;       /* the number that the attempt's first will have */
    json_t *told;                   /* a set of the changes that have been said */
    json_t *read;                   /* a set of the names that any rank has read */
    size_t read_when_recorded;      /* 1 + its size then */
} trial_params_t;

/* On a zeroed one, for the trial's latest attempt. Says what has changed. The record then needs
 * saving. */
train_status_t trial_params_open(trial_params_t *params, trial_t *trial);
void trial_params_close(trial_params_t *params);

/* Both return true if they changed the record. `news` has what the program has just read. */
bool trial_params_take(trial_params_t *params, json_t *news);
bool trial_params_note_step(trial_params_t *params);

/* If it is unsaved. */
train_status_t trial_params_save(trial_params_t *params);

/* Before the record is saved or shown. It is quick unless more have been read. */
void trial_params_record_unread(trial_params_t *params);
/* At the attempt's end. */
void trial_params_warn_if_unused(const trial_params_t *params);
