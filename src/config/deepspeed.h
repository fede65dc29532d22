/* The monitor sections of a DeepSpeed config file. */
#pragma once

#include "base/base.h"

bool deepspeed_is_monitor(const char *key);

/* Sets monitors[key] to the section's absolute directory, or to false if it is not enabled.
 * Adds ", key.name" to `ignored` for each member that means nothing here. */
train_status_t deepspeed_read_monitor(json_t *monitors, const char *key, json_t *section,
                                      const char *origin, buffer_t *ignored);

/* Where a section sends its files: `fallback` if it is absent, and NULL if it is not enabled. */
const char *deepspeed_tensorboard_directory(const json_t *monitors, const char *fallback);
const char *deepspeed_csv_directory(const json_t *monitors);
