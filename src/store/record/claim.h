/* Finds or makes the trial that the settings ask for, and locks it. */
#pragma once

#include "store/record/trial.h"

#include <jansson.h>
#include <train/train.h>

/* `program` gives the default experiment. *existed tells a resumed trial from a new one. */
train_status_t trial_claim(const json_t *settings, const char *program, const char *job,
                           trial_t **trial, bool *existed);

/* What trainrun passes as the setting `claimed`, so that rank 0 joins the trial that it holds. */
json_t *trial_describe_claim(const trial_t *trial);
