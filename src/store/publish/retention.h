/* Discards the checkpoints that --keep and --keep-by leave over, and interim ones. It gathers what
 * keep_policy.h decides by. The store must have been refreshed. */
#pragma once

#include "store/checkpoint/store.h"

typedef struct retention {
    int64_t keep;        /* 0 for all */
    const char *keep_by; /* NAME, NAME:min, NAME:max, or NULL for by age */
    bool is_guarded, warned;
} retention_t;

train_status_t retention_apply(retention_t *retention, checkpoint_store_t *store,
                               bool trial_has_ended);

/* The save that is under way. */
typedef struct coming_checkpoint {
    bool is_interim;
    bool may_spare_newest; /* for all that the caller knows */
} coming_checkpoint_t;

/* Discards now what would go after that save, as long as a whole good checkpoint remains. It writes
 * nothing, and several ranks may do it at once. Sets *deleted to the last that has gone. */
train_status_t retention_make_room(const retention_t *retention, checkpoint_store_t *store,
                                   coming_checkpoint_t coming, path_t *deleted);
