/* Follows the metrics whose names end in "loss", for as long as they are not finite. Rank 0's
 * writer shows it each row, and a save asks it which checkpoint to spare. */
#pragma once

#include "formats/row.h"
#include "store/checkpoint/marks.h"

typedef struct watched_loss {
    const name_t *name;
    int64_t since_step, latest_step; /* in which it was not finite */
    int rows;                        /* in that time; 0 once it is finite again */
    bool is_reported;
} watched_loss_t;

/* Start it zeroed. Any thread may use it. */
typedef struct loss_watch {
    pthread_mutex_t mutex;
    atomic_size_t bad_count;
    LIST_OF(watched_loss_t) losses;
} loss_watch_t;

/* Goes on from where the checkpoint that the run resumes from, which may be NULL, left off. */
train_status_t loss_watch_restart(loss_watch_t *watch, const manifest_t *manifest, names_t *names);
void loss_watch_check(loss_watch_t *watch, const row_t *row);
/* Names those that have not been bad for long enough to be named so far. */
void loss_watch_report_at_end(loss_watch_t *watch);

/* Those that are not finite now, without their `last_before`. The caller frees the list. */
train_status_t loss_watch_list(loss_watch_t *watch, bad_loss_t **losses, size_t *count);
