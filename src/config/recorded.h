/* Settings as each attempt of a trial records them, and what a later attempt takes from those. */
#pragma once

#include "config/settings.h"

/* Leaves out what only picks the trial; and --mlflow and the values of -x, which may be secrets.
 * The parameters, --keep and --keep-by that `earlier` (or NULL) was given are added, unless given
 * anew. NULL if memory ran out. */
json_t *recorded_settings_make(const settings_t *settings, const json_t *earlier);

/* For an attempt of release 0.1.0, which has none. `in_force` is its params.json, or NULL. */
json_t *recorded_settings_infer(json_t *given_params, const json_t *in_force, int ranks);

bool recorded_settings_give(const json_t *recorded, const char *name);

/* Replaces the given parameters with the recorded ones. */
train_status_t settings_take_recorded_params(settings_t *settings, const json_t *recorded);

/* The same for --keep and --keep-by. */
train_status_t settings_take_recorded_keep(settings_t *settings, const json_t *recorded);

/* Fills in, from the recorded ones, every setting that was not given, but for the parameters. */
train_status_t settings_add_recorded(settings_t *settings, json_t *recorded);
