/* Deletes the checkpoints that --keep and --keep-by leave over, and interim ones. It gathers from
 * the trial's files what keep_policy.h decides by. */
#pragma once

#include "store/checkpoint/checkpoint.h"

typedef struct retention {
    int64_t keep;        /* 0 for all */
    const char *keep_by; /* NAME, NAME:min, NAME:max, or NULL for by age */
    int64_t since_step;  /* for the next manifest */
    bool is_guarded, warned;
    bool places_holds;   /* for --on-checkpoint */
    double trainrun_due; /* on clock_now: by then it has taken up the trial, if it ever will */
} retention_t;

train_status_t retention_apply(retention_t *retention, const char *trial_dir, bool trial_has_ended);

/* The save that is under way. */
typedef struct coming_checkpoint {
    bool is_interim;
    bool may_spare_newest; /* for all that the caller knows */
} coming_checkpoint_t;

/* Deletes now what would go after that save, as long as a whole good checkpoint remains. It writes
 * nothing, and several ranks may do it at once. Sets *deleted to the last that it has deleted. */
train_status_t retention_make_room(const retention_t *retention, const char *trial_dir,
                                   coming_checkpoint_t coming, path_t *deleted);
