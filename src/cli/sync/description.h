/* What MLflow is told of a trial besides its points. docs/mlflow.md lists it. */
#pragma once

#include "api/reader/reader.h"
#include "cli/sync/run.h"

#define DIRECTORY_TAG OWN_TAG "directory"
#define ATTEMPTS_TAG OWN_TAG "attempts"

/* Both put a value under the name's key, unless it is NULL. An object's members go under
 * NAME.MEMBER. */
void describe_text(json_t *pairs, const char *name, const char *text);
void describe_value(json_t *pairs, const char *name, json_t *value);

/* Both give an object of strings. `annotations` may be NULL. */
json_t *describe_params(const train_trial_t *trial);
json_t *describe_tags(const train_trial_t *trial, const json_t *annotations);

const char *describe_status(trial_status_t status);
/* In Unix seconds. For a job that vanished, it is the last sign of life. */
double describe_end(const train_trial_t *trial);
