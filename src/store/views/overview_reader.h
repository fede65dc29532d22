/* Reading overview.json, for the tools. */
#pragma once

#include "store/record/record.h"

/* NULL if there is none, or it is damaged. */
json_t *overview_load(const char *directory);

/* The direction that the program described, or else what a name such as "loss" or "val_acc"
 * implies. Only for showing values. */
train_direction_t metric_likely_direction(const trial_record_t *record, const char *name);

/* A table of the last and the best value of the first `most` metrics. Empty if there is none. */
void overview_append_table(buffer_t *out, const json_t *overview, const trial_record_t *record,
                           size_t most, bool with_system);
