/* Rank 0's writer: a thread that feeds the trial's files from a bounded queue, so that no other
 * thread ever waits on a file. One thread at a time may submit. */
#pragma once

#include "store/writer/trial_files.h"

enum {
    WRITER_QUEUE_BYTES = 16 << 20
};
/* Room that a buffer of frames always has, so that a rank can say that it has ended even with no
 * memory left. The writer's buffers change places with the one that is submitted. */
enum {
    SPARE_BYTES = 4096
};

typedef struct writer writer_t;

/* On success the writer owns the trial. It signals `changed` whenever its state moves on. */
train_status_t writer_start(const trial_files_setup_t *setup, condition_t *changed,
                            writer_t **writer);

/* trial_files_restart, from another thread. */
train_status_t writer_restart(writer_t *writer, const trial_start_t *start);

/* Empties `frames`, unless the queue is full. */
void writer_submit(writer_t *writer, buffer_t *frames);

typedef struct writer_state {
    uint64_t submitted, written; /* bytes of frames */
    uint64_t turns;              /* grows for as long as it makes progress */
    unsigned syncs;              /* finished, well or not */
    unsigned marks;              /* the same */
    bool failing;                /* its latest write failed */
    bool closed;
} writer_state_t;

writer_state_t writer_state(writer_t *writer);

/* How the latest sync went, and its state for a manifest, of which the caller gets a copy. */
train_status_t writer_sync_outcome(writer_t *writer, json_t **state);
/* Hands over the latest mark, which may be NULL: see trial_files_mark. */
json_t *writer_take_mark(writer_t *writer);
/* Why it is failing; or, once it has closed, how that went. */
train_status_t writer_outcome(writer_t *writer);

/* From now on rows that cannot be written are dropped, not kept for a retry. */
void writer_stop_retrying(writer_t *writer);

/* Has it finish the queue, end the attempt and release the trial. `failure`, if not NULL, must
 * outlive the writer's thread. */
void writer_close(writer_t *writer, trial_status_t status, const failure_t *failure);
/* Only once it has closed. The writer itself stays, for a thread that is still in a flush. */
void writer_join(writer_t *writer);
