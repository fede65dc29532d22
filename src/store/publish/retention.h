/* Discards the checkpoints that the --keep settings leave over, and interim ones. It gathers what
 * keep_policy.h decides by. The store must have been refreshed. */
#pragma once

#include "config/settings.h"
#include "store/checkpoint/store.h"

typedef struct retention {
    int64_t keep;        /* 0 for all */
    const char *keep_by; /* NAME, NAME:min, NAME:max, or NULL for by age */
    bool is_guarded, warned;
    bool has_hook; /* which may give scores after the job's end */
    int64_t keep_last, skip_steps;
    interval_t milestones;
} retention_t;

/* The settings must outlive it. */
retention_t retention_of(const settings_t *settings);

train_status_t retention_apply(retention_t *retention, checkpoint_store_t *store,
                               bool trial_has_ended);

/* For a trial that no job is saving to: if its --keep-by goes by scores from outside, this deletes
 * what has only waited for one. */
train_status_t retention_follow_scores(const char *trial_dir, strings_t *deleted);

/* The save that is under way. */
typedef struct coming_checkpoint {
    bool is_interim;
    bool may_spare_newest; /* for all that the caller knows */
} coming_checkpoint_t;

/* Discards now what would go after that save, as long as a whole good checkpoint remains. It writes
 * nothing, and several ranks may do it at once. Sets *deleted to the last that has gone. */
train_status_t retention_make_room(const retention_t *retention, checkpoint_store_t *store,
                                   coming_checkpoint_t coming, path_t *deleted);
