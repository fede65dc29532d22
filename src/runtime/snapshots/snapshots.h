/* Keeping the state in the hosts' memory. The program's call copies a rank's share into a slot. The
 * keeper then sums it, waits until the rows before it are written, seals it, and exchanges it with
 * the partners. The ranks learn that all of them have done so from a later poll, and only then is
 * the snapshot before it overwritten. */
#pragma once

#include "aggregate/frames.h"
#include "comm/partners.h"
#include "runtime/checkpoint/saves.h"
#include "store/record/trial.h"
#include "store/snapshots/recovery.h"
#include "store/snapshots/slot.h"

/* Bits of a poll, which any rank may set. */
enum {
    SNAPSHOT_TOO_SOON = 1 << 20,
    SNAPSHOT_HAS_TENSORS = 1 << 21,
    SNAPSHOT_BUSY = 1 << 22,
    SNAPSHOT_HELD_UP = 1 << 23, /* by the rows, and so not worth waiting for */
    SNAPSHOT_NOT_WHOLE = 1 << 24,
    SNAPSHOT_MUST_END = 1 << 25,
    SNAPSHOT_SAVER_BUSY = 1 << 26,
};

typedef enum keeper_phase {
    KEEPER_IDLE,
    KEEPER_MAPPING,
    KEEPER_AWAITING_SAVER, /* which copies the fenced tensors */
    KEEPER_COPYING,        /* those */
    KEEPER_SUMMING,
    KEEPER_AWAITING_ROWS,
    KEEPER_EXCHANGING, /* below MPI_THREAD_MULTIPLE the program's thread does this */
} keeper_phase_t;

/* The snapshot in hand. It is the keeper's unless that is idle. */
typedef struct taking {
    int slot, copy_slot; /* the first is -1 once the ranks have settled it */
    capture_t capture;
    snapshot_seal_t seal;
    manifest_t manifest; /* on rank 0 */
    buffer_t seal_text;  /* empty unless it is sealed */
    unsigned mark;       /* on rank 0: the writer's that it waits for */
    bool has_tally, has_begun_exchange;
    double began, cost_s;
    saved_error_t outcome; /* a failure is why this rank's part is not whole */
    /* The program's thread may read these at any time. */
    position_t rows_end;
    _Atomic double awaits_rows_since;
} taking_t;

typedef struct snapshots {
    /* The ranks agree on these. */
    bool is_on, is_prepared, has_reported_doubt;
    int whole_slot, whole_copy_slot, saving_slot; /* -1 for none */
    int64_t count, last_step;
    bool needs_interim_save; /* they have ended, and may have held the only copy of some steps */

    snapshot_place_t place;
    slot_t own[OWN_SLOTS];
    slot_t *copies; /* COPY_SLOTS for each ward */
    partners_t partners;

    double last_cost_s, next_look_at_room;
    int fenced_steps;        /* in a row */
    atomic_bool has_fenced;  /* since the latest poll */
    atomic_bool is_unwanted; /* the program has files of its own, or reads a checkpoint's */
    atomic_bool has_reported_removal;
    saved_error_t failure; /* that ends them. It is the keeper's unless that is idle */

    taking_t taking;
    atomic_int phase;
    atomic_bool is_ending;
    condition_t changed;
    worker_t keeper;

    pthread_mutex_t mutex; /* for the next */
    strings_t known_nans;  /* a set: tensors in which a checkpoint has had NaNs */
    recovered_t recovered; /* what the run starts from */
} snapshots_t;

/* restart.c. Collective, before the origin is chosen: finds what earlier attempts have left, and
 * clears away all but a snapshot that the run starts from. `trial` is rank 0's. */
train_status_t snapshots_begin(train_context_t *ctx, trial_t *trial);
/* For a run from a snapshot that turns out to need a real checkpoint. It ends the process, and
 * trainrun starts the job again. It returns only if that is too late. */
void snapshots_leave_for_storage(train_context_t *ctx, const char *why);

/* taking.c. For train_state_save_if_due: what this rank adds to the poll; whether the poll's answer
 * calls for the third, which is collective and reports its own failures. */
unsigned snapshots_poll_bits(train_context_t *ctx, int64_t next_step);
bool snapshots_need_turn(const train_context_t *ctx, unsigned bits);
void snapshots_take_turn(train_context_t *ctx, int64_t next_step, unsigned bits);

/* For a save, whose copy then serves as a snapshot if it can. Both are collective. The first gives
 * it a slot, and the second follows its copy, which has given `status` on this rank. */
void snapshots_offer_slot(train_context_t *ctx, checkpoint_save_t *save);
void snapshots_follow_copy(train_context_t *ctx, checkpoint_save_t *save, train_status_t status);

/* ending.c. The first comes before the stream ends, and
 * says whether the snapshots will then be needless. The second comes after that. */
bool snapshots_wind_up(train_context_t *ctx);
void snapshots_close(train_context_t *ctx, bool has_ended_well, bool are_needless);

/* room.c. The first is collective, and agrees on its outcome. It sets the slots up, and fails with
 * TRAIN_ERR_MEMORY unless there is ample room for all of them. The rest are local. */
train_status_t snapshots_plan_room(train_context_t *ctx);
train_status_t snapshots_map_all(train_context_t *ctx);
/* Readies one to be overwritten. */
train_status_t snapshots_empty_slot(train_context_t *ctx, slot_t *slot, size_t size);
/* Fails if the job has come near its memory limit. */
train_status_t snapshots_watch_room(train_context_t *ctx);
void snapshots_unmap_all(snapshots_t *snapshots);

static inline slot_t *snapshots_copy_slot(const snapshots_t *snapshots, size_t ward, int index)
{
    return &snapshots->copies[ward * COPY_SLOTS + (size_t)index];
}

/* keeper.c. All are local. */
train_status_t keeper_start(train_context_t *ctx);
void keeper_enter(snapshots_t *snapshots, keeper_phase_t phase);
/* For the saver: how the copy that it shares with the keeper has gone; and its file's NaNs. */
void keeper_take_copy(snapshots_t *snapshots, train_status_t status, uint64_t tally);
void keeper_note_nans(snapshots_t *snapshots, const buffer_t *names);
/* For the program's thread: the MPI calls that the keeper may not make. */
void keeper_help(train_context_t *ctx);
/* Until it is past every phase from `first` to `last`. */
void keeper_await(snapshots_t *snapshots, keeper_phase_t first, keeper_phase_t last);
void keeper_stop(snapshots_t *snapshots);

static inline bool keeper_is_in(const snapshots_t *snapshots, keeper_phase_t phase)
{
    return atomic_load(&snapshots->phase) == (int)phase;
}
