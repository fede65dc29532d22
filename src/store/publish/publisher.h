/* Turns the files of a save into a trial's next checkpoint, and discards those that it makes
 * needless. It is for the holder of the trial's lock, and needs no context. */
#pragma once

#include "store/checkpoint/marks.h"
#include "store/policy/save_schedule.h"
#include "store/publish/retention.h"

/* Its functions take the mutex, so any thread may call them. */
typedef struct publisher {
    pthread_mutex_t mutex; /* recursive */
    checkpoint_store_t store;
    retention_t retention;
    _Atomic double longest_save_s;

    manifest_t previous;     /* of the latest checkpoint, or of the origin; zeroed for neither */
    int64_t previous_number; /* -1 unless that is the trial's own */
    int64_t since_step;      /* for the next manifest */
    int64_t first_step;      /* of the trial, which may go on from another's */
    atomic_bool has_published;

    /* For --on-checkpoint. */
    bool queues_for_hook, has_seen_trainrun;
    double trainrun_due; /* on clock_now: by then it has taken up the trial, if it ever will */

    /* A checkpoint is refused if it is of the first step or later, or goes on from after the
     * second. */
    int64_t doubted_from, latest_next_step;
    const char *divergence; /* what is said of that; NULL until there is one */

    bool has_found_storage_full, warned_of_storage;
} publisher_t;

/* For a zeroed one. It does no I/O. `trial_dir` must outlive it. */
void publisher_init(publisher_t *publisher, const char *trial_dir, retention_t retention);
/* The run starts from the checkpoint with that manifest, which is zeroed for none. `number` is -1
 * unless that is the trial's own. */
train_status_t publisher_start_from(publisher_t *publisher, const manifest_t *manifest,
                                    int64_t number);
/* Applies retention for a trial that has ended, and waits for the deletions unless they are paused.
 */
train_status_t publisher_finish(publisher_t *publisher);

typedef struct publication {
    const char *staging_dir;
    int64_t number;       /* from store_take_number */
    manifest_t *manifest; /* with its steps, rows and files. On success it is used up */
    double began;         /* on clock_now */
    bool has_only_state;
    const strings_t *unread; /* what the origin holds and the run has not restored: a set */
    bad_loss_t *losses;      /* without their `last_before` */
    size_t loss_count;
} publication_t;

train_status_t publisher_publish(publisher_t *publisher, publication_t *publication);

/* Where the latest checkpoint, or else the origin, left off. */
trial_point_t publisher_last_point(publisher_t *publisher);

typedef struct divergence {
    int64_t step;             /* of the first bad value */
    int64_t good_step;        /* the latest before that with a good one, or -1 */
    int64_t latest_next_step; /* that a restart may go on from */
    const char *message;      /* it must outlive the publisher */
} divergence_t;

/* divergence.c. Sets aside all checkpoints after the one that a restart should go on from. That is
 * the newest that is known to be good; or, if none is, the newest that is not known to be bad. */
train_status_t publisher_note_divergence(publisher_t *publisher, divergence_t divergence);
/* For one that is about to be published. */
train_status_t publisher_check_divergence(const publisher_t *publisher, const manifest_t *manifest);

/* room.c */
typedef struct room_request {
    bool is_full;       /* a write has just been refused */
    bool is_interim;    /* the coming checkpoint */
    bool is_publisher;  /* any other rank cannot know what that will say of the newest */
    bool may_be_unread; /* the newest may hold tensors that the run has not restored */
    bool follows_io_failure, has_hook;
} room_request_t;

/* If the storage is full, has been, or seems about to be, this deletes now what retention would
 * after the coming save. Any rank may call it. It keeps the latest error. */
void publisher_make_room(publisher_t *publisher, room_request_t request);
