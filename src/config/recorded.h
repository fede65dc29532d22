/* Settings as each attempt of a trial records them, and what a later attempt takes from those. */
#pragma once

#include "config/settings.h"

/* Leaves out what only picks the trial; and --mlflow and the values of -x, which may be secrets.
 * Other secrets are still in it.
 * The parameters, --keep and --keep-by that `earlier` (or NULL) was given are added, unless given
 * anew. NULL if memory ran out. */
json_t *recorded_settings_make(const settings_t *settings, const json_t *earlier);

/* For an attempt of release 0.1.0, which has none. `in_force` is its params.json, or NULL. */
json_t *recorded_settings_infer(json_t *given_params, const json_t *in_force, int ranks);

/* The parameters that a new trial takes from those of its parent: all but the ones that `settings`
 * give, and secrets, whose names are added to `withheld`. NULL if memory ran out. */
json_t *recorded_settings_hand_down(const json_t *recorded, const settings_t *settings,
                                    strings_t *withheld);

/* Fails if a parameter has only the mark of a secret. */
train_status_t recorded_settings_check_given(const json_t *recorded);

bool recorded_settings_give(const json_t *recorded, const char *name);

/* Replaces the given parameters with the recorded ones. */
train_status_t settings_take_recorded_params(settings_t *settings, const json_t *recorded);

/* The same for --keep and --keep-by. */
train_status_t settings_take_recorded_keep(settings_t *settings, const json_t *recorded);

/* Fills in, from the recorded ones, every setting that was not given, but for the parameters. */
train_status_t settings_add_recorded(settings_t *settings, json_t *recorded);
