/* What ranks print: into their log files and, in whole lines, to the terminal. */
#pragma once

#include "config/settings.h"
#include "protocol/stderr_channel.h"

typedef struct output output_t;

/* For `count` ranks from `first_rank`, of a job of `size`. */
output_t *output_create(const settings_t *settings, int first_rank, int count, int size);
void output_destroy(output_t *output);

/* Logs are held in memory until there is a directory. If there was another, they move with it. */
void output_set_trial(output_t *output, const char *trial_dir, bool move_existing);

void output_take(output_t *output, int rank, channel_t channel, const char *data, size_t size);
/* A line for the logs alone. */
void output_note(output_t *output, const char *line);

/* Call it after a batch of output, and now and then. With `all`, unfinished lines go out too. */
void output_flush(output_t *output, bool all);
