/* The checkpoint that a run starts from. Most are verified before the program gets its context. One
 * that the program is expected to restore is verified by that restore instead, and may give way to
 * an earlier one until the program has learnt anything of it. */
#pragma once

#include "store/checkpoint/checkpoint.h"
#include "store/record/trial.h"
#include "store/state/inventory.h"

/* What is known of a checkpoint before any data is read. Start it zeroed. */
typedef struct preview {
    manifest_t manifest; /* zeroed for weights that something else wrote */
    inventory_t inventory;
    uint8_t *restored; /* or NULL. A bit for each of its tensors that some rank has been given */
    saved_error_t unreadable; /* why that is empty, in one with no state. Only a restore minds */
} preview_t;

train_status_t preview_load(preview_t *preview, const char *path, bool has_manifest);
void preview_clear(preview_t *preview);

/* Its path, step and count of ranks are in the context itself. */
typedef struct origin {
    atomic_bool is_verified; /* or there is none. Nothing below changes from then on */
    atomic_bool has_restored;
    atomic_bool needs_directory; /* the program has asked for it before a restore had verified it */

    pthread_mutex_t mutex; /* for all that follows, and for the recorder's being provisional */
    preview_t preview;
    bool is_own, restarts_steps;
    bool has_sound_files; /* those besides the state's */
    strings_t earlier;    /* the names of those to fall back on, oldest first */
    bool may_start_afresh;
    saved_error_t failure; /* it is unusable, and nothing can take its place */
} origin_t;

/* resume.c. Collective: picks it. `trial` is rank 0's. */
train_status_t origin_choose(train_context_t *ctx, trial_t *trial);

/* The rest are local. */

/* Takes what `preview` holds. `path` is NULL for none. */
train_status_t origin_adopt(train_context_t *ctx, const char *path, preview_t *preview);
/* Tells the user that the latest failure is damage to that checkpoint, and sets an own one aside.
 */
train_status_t origin_reject(const char *path, bool is_own);
/* For rank 0, once it has a writer or is about to. */
train_status_t origin_prepare_retention(train_context_t *ctx);
void origin_announce(const train_context_t *ctx);
/* For rank 0, before the rows are rewound: see score_note_if_interrupted. */
train_status_t origin_note_lost_score(train_context_t *ctx, const trial_record_t *record);
bool origin_has_other_rank_count(const train_context_t *ctx);
/* Adds the names of its tensors that have been restored, or of the others, and makes a set. */
train_status_t origin_list_tensors(const train_context_t *ctx, bool restored, strings_t *names);

/* With the mutex held, and the damage as the latest failure. Every rank comes to the same one. */
train_status_t origin_fall_back(train_context_t *ctx, bool may_start_afresh);

/* From now on the run's first step stands. */
void origin_settle(train_context_t *ctx);
/* The same, and the context's checkpoint_dir is a verified one, or NULL. */
void origin_verify(train_context_t *ctx);
