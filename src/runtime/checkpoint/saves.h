/* Saving a checkpoint. The ranks first agree on it, in the program's call. What follows needs no
 * collective, so it can go on in the background: each rank writes its file and sends a ballot, and
 * rank 0 publishes the checkpoint. Until that one rename, nothing that a resume reads changes. */
#pragma once

#include "store/publish/publisher.h"
#include "store/state/capture.h"

/* The verdict on a save whose late replicas have proved to differ. It is taken again. */
#define VERDICT_REPLICAS_DIFFER TRAIN_ERR_UNAVAILABLE

typedef struct checkpoint_save {
    path_t scratch_dir;
    manifest_t manifest; /* so far, of the program's own files */
    double began;        /* on clock_now */
    bool has_state, has_only_state, is_in_background;
    bool heeds_fences, follows_io_failure;
    bool knows_replicas; /* the plan has just been made from their checksums */
    /* The copy may go to a slot of the snapshots, in place of the staging memory. It may then be a
     * snapshot as well, or be nothing else. */
    bool has_slot, serves_as_snapshot, is_only_snapshot;
    int slot;
    saved_error_t slot_failure; /* why this rank could not use it */
    capture_t capture;
    saved_error_t outcome; /* this rank's so far, and in the end the verdict */
    /* On rank 0. */
    int64_t number;
    unsigned sync; /* of the rows, that it waits for */
} checkpoint_save_t;

typedef enum save_phase {
    SAVE_OVER,
    SAVE_COPYING, /* fenced tensors */
    SAVE_WRITING,
} save_phase_t;

typedef struct saves {
    /* From train_checkpoint_begin until the commit. */
    int64_t open_step;
    path_t open_dir;
    double open_since;
    bool is_open;

    atomic_bool has_begun;
    bool has_handed_over;     /* one has got past the ranks' agreement */
    checkpoint_save_t latest; /* the saver's, until it is over */
    atomic_int phase;
    condition_t changed;
    worker_t saver;
    saved_error_t outcome; /* of the latest save of the state */
    bool is_told;          /* the program has been given that */
    bool is_uncollected;   /* `latest` is a save of the state, and its verdict has yet to be read */
    atomic_bool must_retake; /* `latest` has VERDICT_REPLICAS_DIFFER */
    uint32_t said_remark;    /* the checksum of the latest, from the program's check */
    bool warned_of_memory;
} saves_t;

/* program_files.c and saves.c. All are collective, and agree on their outcome. Rank 0 has reported
 * any failure. */
train_status_t saves_open(train_context_t *ctx, int64_t next_step, train_status_t status);
train_status_t saves_commit(train_context_t *ctx, bool ok);
train_status_t saves_save_state(train_context_t *ctx, int64_t next_step, bool is_interim);
/* These two first take the latest save again if they must. The second is for a program that is
 * ending, and gives how that went without counting the program as told. */
train_status_t saves_wait(train_context_t *ctx);
train_status_t saves_settle(train_context_t *ctx);

/* For program_files.c. The first waits for the save before, and agrees on this one, of which only
 * `next_step`, `began` and any `scratch_dir` are set. `status` is this rank's own. The second takes
 * the save and finishes it, unless `status`, which is agreed on, is a failure. */
train_status_t saves_begin(train_context_t *ctx, checkpoint_save_t *save, train_status_t status);
train_status_t saves_finish(train_context_t *ctx, checkpoint_save_t *save, train_status_t status);

/* For snapshots, after saves_begin. Collective, but the outcome is this rank's own. */
train_status_t saves_copy(train_context_t *ctx, checkpoint_save_t *save);

/* The rest are local. */

/* Until no thread reads the program's tensors. */
void saves_fence(train_context_t *ctx);

/* Rank 0 tells the user and trial.json of a failure. */
train_status_t saves_report(train_context_t *ctx, train_status_t status);

/* saver.c. It finishes `latest`, at once or on a thread that must have been started. */
train_status_t saver_start(train_context_t *ctx);
void saver_finish(train_context_t *ctx);
/* Clears up after a save that has failed, and reports that. */
train_status_t saver_give_up(train_context_t *ctx, const checkpoint_save_t *save,
                             train_status_t status);
/* A capture's go_on and make_room. */
train_status_t saver_go_on(void *ctx);
void saver_make_room(void *ctx, bool is_full);
/* publisher_make_room, for the thread that has the coming save. */
void saves_make_room(train_context_t *ctx, bool is_full, bool is_interim);
void saver_fence(saves_t *saves);
/* False if the job began to die first, or the time ran out. */
bool saver_await(train_context_t *ctx, bool may_call_mpi, double longest_s);
void saver_stop(train_context_t *ctx);

static inline bool saves_are_busy(const saves_t *saves)
{
    return atomic_load(&saves->phase) != SAVE_OVER;
}

static inline bool saves_need_their_copy(const saves_t *saves)
{
    return saves_are_busy(saves) || atomic_load(&saves->must_retake);
}

/* For a host that finds no trial where the others do. */
train_status_t storage_is_not_shared(const train_context_t *ctx, const char *host);
