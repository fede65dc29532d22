/* The scores that `trainctl score` has given. Each checkpoint's are in a file of their own, which
 * outlasts it. docs/trial-directory.md has the format. */
#pragma once

#include "store/checkpoint/manifest.h"

bool given_scores_exist(const char *trial_dir);
/* Sets *scores to an object that has, by its name, each one's "value" and perhaps "better"; or to
 * NULL if that checkpoint has none. */
train_status_t given_scores_load(const char *trial_dir, const char *checkpoint, json_t **scores);
/* `scores` is such an object. Each takes the place of any of its name. */
train_status_t given_scores_add(const char *trial_dir, const char *checkpoint,
                                const manifest_t *manifest, json_t *scores);
json_t *given_score_make(double value, train_direction_t direction);
double given_score_value(const json_t *score);

/* The names of the checkpoints that have some, oldest first. */
train_status_t given_scores_list(const char *trial_dir, strings_t *checkpoints);
/* Sets *curves to an object that has, by each name, its scores in the order of their steps. They
 * also have a "step" and a "time_total_s". Those of steps that the trial has undone are left out.
 */
train_status_t given_scores_load_curves(const char *trial_dir, json_t **curves);
/* The latest that one of a curve's scores was given with. */
train_direction_t given_curve_direction(const json_t *curve);
