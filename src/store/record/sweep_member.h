/* How a trial is known to be one of a sweep's. */
#pragma once

#include "store/record/record.h"

/* Is the text up to `end` what a sweep adds to its own name, such as _00012? */
bool is_index_in_sweep(const char *text, const char *end);
/* Is `name` that of a trial of this sweep? */
bool is_of_sweep(const char *name, const char *sweep);
/* A folder of the user's may have a sweep.json too. */
bool path_is_sweep(const char *directory);
/* Sets *sweep to the directory of the trial's sweep, if it has one. */
bool sweep_of(const char *directory, const trial_record_t *record, path_t *sweep);

/* For running the trial alone: takes from an attempt's settings what its sweep, if any, imposed. */
void forget_settings_of_sweep(const char *directory, const trial_record_t *record,
                              json_t *settings);
