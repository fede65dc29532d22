/* Divides hosts, cores and GPUs into lanes, in each of which a sweep runs one trial at a time. */
#pragma once

#include <jansson.h>
#include <train/train.h>

/* Gives an array with, for each lane, the settings that put a trial of `ranks` ranks there. */
train_status_t lanes_plan(const json_t *settings, int ranks, int64_t trials, json_t **lanes);
