/* Without a supervisor, wrappers report to one of their number through a directory in the trial.
 * Each batch of reports is a file, which the reader deletes. */
#pragma once

#include "base/base.h"

path_t file_channel_path(const char *trial_dir, const char *attempt_id);

/* For the reader. It also removes those of earlier attempts. */
void file_channel_open(const char *channel);
void file_channel_read(const char *channel,
                       void (*take)(void *data, int rank, const json_t *report), void *data);

/* Empties the array `reports`, unless the channel is not there. */
bool file_channel_send(const char *channel, int rank, json_t *reports);
