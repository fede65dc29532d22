/* The settings in force: a JSON object with the table's keys, holding only what was given. Files
 * that settings name are read here, once, and add these keys:
 *   given_params   the parameter file's values, nested ones under dotted names
 *   monitors       {"tensorboard": DIR or false, "csv_monitor": DIR}, from a DeepSpeed config
 * trainrun passes its settings to the ranks, and adds:
 *   job_id, attempt_id   for the trial's lock and its list of attempts
 *   claimed              the trial that it has locked for them
 *   stop_after           seconds from the launch until a time limit is near
 * A sweep gives each of its trials:
 *   slots                for each rank, its place among all the sweep's ranks on its host, and
 * their number asha                 the rule for stopping early (asha.h) */
#pragma once

#include <jansson.h>
#include <train/train.h>

#define LAUNCH_SETTINGS_VARIABLE "TRAINRUN_SETTINGS"

#define DEFAULT_STORAGE "train_results"
#define DEFAULT_GRACE_S 30.0

/* In falling order: `flags`, variables, the config file, then `options` (NULL for none). */
train_status_t settings_for_launcher(json_t *flags, json_t **settings);
/* The same, with trainrun's settings, if it started this process, for the flags. */
train_status_t settings_for_library(const train_options_t *options, json_t **settings);

/* Prints, and forgets, which keys of the config file were ignored. */
void settings_warn(json_t *settings);

/* When to start stopping, given the time that is left: the grace period before its end. */
double settings_stop_after(const json_t *settings, double left_s);

/* Every parameter that was given, with the likeliest type for those that came as text. */
json_t *settings_given_params(const json_t *settings);
