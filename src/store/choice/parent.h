/* --from-checkpoint and --init-from. What they name is looked up once, and the trial records it. */
#pragma once

#include "store/record/trial.h"

/* Sets *parent to a new one, or to NULL if `settings` name none. A sweep's trials get the sweep's.
 */
train_status_t parent_find(const settings_t *settings, parent_t **parent);
/* The same for a trial that exists, which needs none once it has that one, or has a checkpoint. */
train_status_t parent_find_for(const trial_t *trial, const settings_t *settings, parent_t **parent);

/* Keeps it from its trial's retention for a trial's or a sweep's sake, or says that it cannot. */
void parent_borrow(const parent_t *parent, const char *borrower);
/* The same for one that has just been found. If its job has deleted it meanwhile, it looks again.
 */
train_status_t parent_secure(parent_t **parent, const settings_t *settings, const char *borrower);
/* Takes *parent, which may be NULL, and borrows it. Does not save. */
train_status_t parent_adopt(trial_t *trial, const settings_t *settings, parent_t **parent);

static inline void parent_release(parent_t **parent)
{
    schema_destroy(&parent_schema, *parent);
}
#define parent_auto_t AUTO(parent_release) parent_t
