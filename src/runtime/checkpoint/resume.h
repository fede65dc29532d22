/* Ties the origin (store/origin/origin.h) to the run. Most are verified before the program gets its
 * context. One that the program is expected to restore is verified by that restore instead, and
 * until then the run is provisional: what it logs is held back, and its first step may still move.
 */
#pragma once

#include "store/origin/origin.h"
#include "store/record/trial.h"

typedef struct resume {
    pthread_mutex_t mutex; /* for the origin, and for the recorder's being provisional */
    atomic_bool has_restored;
    atomic_bool needs_directory; /* the program has read from it before a restore had verified it */
    atomic_bool has_directory;   /* the context's `storage` is whole */
} resume_t;

/* Collective: chooses the origin. `trial` is rank 0's. */
train_status_t resume_begin(train_context_t *ctx, trial_t *trial);
/* For rank 0, before the rows are rewound. */
train_status_t resume_prepare_root(train_context_t *ctx, const trial_record_t *record);
/* Collective, with the mutex held: brings ranks that have looked at it alone to the same origin. */
train_status_t resume_agree(train_context_t *ctx);

/* From now on the run's first step stands. It does no I/O. */
void resume_settle(train_context_t *ctx);
/* The same, for a program that is to read the origin's files itself. The manifest has the start
 * verify them for such a program, so this reads only in the first run that asks. */
void resume_hand_out_directory(train_context_t *ctx);
/* The same, for one that reads a tensor before its restore. A snapshot will do for that. */
void resume_prepare_to_read(train_context_t *ctx);
