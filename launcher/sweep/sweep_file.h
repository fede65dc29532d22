/* A sweep's file, and the trials that it stands for. */
#pragma once

#include <jansson.h>
#include <train/train.h>

/* An error gives the line and column. */
train_status_t sweep_file_load(const char *path, json_t **sweep);

/* For a sweep that has loaded. The last grid varies fastest, and all of them repeat for each
 * sample. */
int64_t sweep_trial_count(const json_t *sweep);
json_t *sweep_trial_params(const json_t *sweep, int64_t seed, int64_t index);
