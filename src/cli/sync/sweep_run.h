/* The run that stands for a sweep, and is the parent of its trials' runs. */
#pragma once

#include "api/reader/reader.h"
#include "cli/sync/destination.h"
#include "cli/sync/run.h"

/* The directory of the trial's sweep, or an empty path. */
path_t sweep_directory_of(const train_trial_t *trial);

/* Finds or makes it. `experiment` is that of its trials. */
train_status_t sweep_run_open(const destination_t *destination, const char *directory,
                              const char *experiment, run_t *run);
/* Gives it the sweep's file as parameters, its best parameters, and a status from its trials'. */
train_status_t sweep_run_update(const destination_t *destination, const char *directory,
                                const char *experiment);
