/* Which is best: of a stored sweep's trials, and of a trial's checkpoints. */
#pragma once

#include "store/checkpoint/score.h"
#include "store/choice/standing.h"

/* What the sweep goes by. Its metric is empty if it has none, or cannot be read. `repeats`, which
 * may be NULL, becomes the number of trials for each point. */
goal_t sweep_goal(const char *sweep_dir, int64_t *repeats);
/* Of a trial of such a sweep, by its name. */
membership_t sweep_membership(const char *name, int64_t repeats);
train_status_t sweep_find_winner(const char *sweep_dir, path_t *trial_dir);

/* As retention ranked them, if it did; else as the trial's sweep does; else by its first score
 * from outside, or else metric, that has a best value; else, with no direction, by its first. */
ranking_t checkpoint_ranking(const char *trial_dir, const trial_record_t *record);
/* Among equals, the newest. `count` if none has a score, or neither way is better. */
size_t score_find_best(const score_t *scores, size_t count, train_direction_t direction);
