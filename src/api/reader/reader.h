/* The inside of the public reader, which the tools may look at. */
#pragma once

#include "store/rows/history.h"

#include <train/reader.h>

struct train_trial {
    train_trial_info_t info;
    trial_record_t record;
    trial_status_t status; /* the record's, or TRIAL_DEAD */
    json_t *params;
    char *record_text, *params_text;
    bool listed_checkpoints;
    train_checkpoint_info_t *checkpoints;
    size_t checkpoint_count;
    train_score_t *scores; /* for each of those, once they are asked for */
    char *score_metric;
};

/* From documents that have been read already, perhaps in part. NULL unless they are those of a
 * sound trial that has ended; train_trial_open deals with the others. */
train_trial_t *reader_adopt_ended(const char *directory, const json_t *record, json_t *params);

/* As train_trial_param_double and _string, from an object of parameters or NULL. */
train_status_t stored_param_double(const json_t *params, const char *name, double *value);
train_status_t stored_param_string(const json_t *params, const char *name, const char **value);

struct train_rows {
    names_t *names;
    history_t *history; /* NULL until the trial has a result.json */
    const train_trial_t *trial;
    bool past_end;
    const row_t *current;
    train_row_t row;
    train_value_t value;
};
