/* The seam between saving and a trial's directory. It needs no context and no MPI, so the launcher
 * can use it as rank 0 does.
 *
 *   list    store_refresh, and then `entries`
 *   write   checkpoint_create_file, in a directory from store_staging_path
 *   read    checkpoint_open_file and checkpoint_read_range
 *   commit  store_commit
 *   hold    holds.h and hook_queue.h
 *   delete  store_discard, or store_set_aside
 *
 * It remembers what it has learnt, so that a save costs the same however many are kept. */
#pragma once

#include "store/checkpoint/checkpoint.h"
#include "store/checkpoint/holds.h"
#include "store/checkpoint/hook_queue.h"
#include "store/checkpoint/score.h"

typedef struct store_entry {
    int64_t number;
    char name[32];
    bool is_described, is_damaged; /* see store_describe, which sets the next five */
    bool is_interim, is_milestone;
    int64_t step, next_step, finite_step;
    bool has_score; /* that will not change */
    score_t score;
} store_entry_t;

typedef struct checkpoint_store {
    const char *trial_dir;
    trash_t trash;
    _Atomic int64_t next_number; /* no checkpoint and no row has this or a later one */

    /* For one thread at a time. */
    LIST_OF(store_entry_t) entries; /* oldest first, without those that only a hook waits for */
    size_t refreshes_to_listing, next_to_confirm;
} checkpoint_store_t;

/* For a zeroed store, whose `trial_dir` is set and outlives it: the holder of the trial's lock
 * takes over from the jobs before. Any other process may only refresh, describe and discard. */
train_status_t store_take_over(checkpoint_store_t *store);
void store_close(checkpoint_store_t *store);

/* Notices what others have added or removed: at once in a trial with few checkpoints, and in a
 * larger one a few at a time, unless it `is_thorough`. */
train_status_t store_refresh(checkpoint_store_t *store, bool is_thorough);
/* NULL if there is none. */
store_entry_t *store_find(const checkpoint_store_t *store, int64_t number);
/* Reads its manifest, the first time. Damage is no failure. */
train_status_t store_describe(const checkpoint_store_t *store, store_entry_t *entry);
/* As checkpoint_load_newest. */
train_status_t store_load_newest(const checkpoint_store_t *store, manifest_t *manifest,
                                 int64_t *number);

/* These three do no I/O, and any thread may call them. A row names its checkpoint before that
 * exists, so a failed one's number is not used again. */
path_t store_staging_path(const checkpoint_store_t *store, const char *id);
int64_t store_take_number(checkpoint_store_t *store);
/* Nor will any number below that be. */
void store_skip_numbers(checkpoint_store_t *store, int64_t number);

/* Until its one rename, nothing that a resume reads changes. */
train_status_t store_commit(checkpoint_store_t *store, const char *staging_dir,
                            const manifest_t *manifest, int64_t number);
/* Has it deleted, in the background or after its hook. One that is held stays. */
train_status_t store_discard(checkpoint_store_t *store, int64_t number);
train_status_t store_set_aside(checkpoint_store_t *store, const char *name, const char *prefix);
