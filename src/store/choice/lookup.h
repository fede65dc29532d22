/* Finds trials and sweeps in a storage by what people call them. */
#pragma once

#include "config/settings.h"
#include "store/record/record.h"

/* EXPERIMENT's directory in the storage. */
path_t experiment_directory(const settings_t *settings, const char *experiment);
/* What the folder of a trial with that name starts with. */
path_t trial_folder_prefix(const char *name);
/* Is the folder's name other than the trial's own NAME_ID? A copy is picked only by its path. */
bool trial_is_copy(const char *directory, const trial_record_t *record);

/* Adds the paths of an experiment's trials whose folders' names start so. */
train_status_t experiment_list_trials(const char *experiment_dir, const char *prefix,
                                      strings_t *trials);

/* The trial that --resume-from names. */
train_status_t trial_find_named(const settings_t *settings, path_t *directory);
/* By its path, id or name, in any experiment, though first in that of `settings`. A sweep means its
 * winner. */
train_status_t trial_find_source(const settings_t *settings, const char *word, path_t *directory);
