/* Which checkpoints retention must spare, and why. Each manifest carries the marks of all that came
 * before it, so they are committed with it, and those of the newest checkpoint are the trial's. If
 * that one is set aside, the marks go back with the trial. Nothing here does any I/O. */
#pragma once

#include "store/checkpoint/store.h"

/* A loss that has not been finite since some step. */
typedef struct bad_loss {
    const char *name;
    int64_t since_step;
    int64_t last_before; /* the number of the newest checkpoint from before that; -1 for none */
} bad_loss_t;

/* What is known when a checkpoint is about to be committed, besides its manifest. */
typedef struct mark_facts {
    int64_t number;
    const checkpoint_store_t *store; /* for which ones exist */
    const manifest_t *previous;      /* of the one before it; zeroed if there is none */
    /* Of that, or of the newest that is left. The number is -1 unless it is the trial's own. */
    int64_t previous_number, previous_step;
    const strings_t *unread; /* what that one holds and the run has not restored: a set */
    const bad_loss_t *losses;
    size_t loss_count;
} mark_facts_t;

/* Gives `manifest` its marks. *new_nans becomes the tensors that had no NaNs in the one before. */
train_status_t marks_make(manifest_t *manifest, const mark_facts_t *facts, strings_t *new_nans);

/* Of a manifest's marks, the first that spares that checkpoint, or NULL. */
const mark_t *marks_find_sparing(const manifest_t *manifest, int64_t checkpoint);
bool marks_call_interim(const manifest_t *manifest, int64_t checkpoint);
/* The latest mark for NaNs in that tensor, or NULL. */
const mark_t *marks_find_nans(const manifest_t *manifest, const char *name);
/* The mark of a loss that has been bad since that step, or NULL. */
const mark_t *marks_find_loss(const manifest_t *manifest, const char *name, int64_t since_step);
/* Of those for NaNs or for a loss, that of the oldest checkpoint; or NULL. */
const mark_t *marks_find_last_sound(const manifest_t *manifest);

/* Such as "the last before NaNs in w, b". */
path_t mark_describe(const mark_t *mark);
