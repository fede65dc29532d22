/* --guard: rank 0's writer shows it each row, and it trips at the first value that is not finite.
 */
#pragma once

#include "formats/row.h"
#include "store/record/record.h"

#include <sysexits.h>

enum {
    EXIT_NOT_FINITE = EX_DATAERR
};

/* Zeroed, it guards nothing. */
typedef struct guard {
    struct guarded {
        const name_t *name;
        bool was_logged;
    } * metrics;
    size_t count;
    _Atomic int64_t finite_step; /* the latest in which one of them was finite, or -1 */
    pthread_mutex_t checkpoints; /* held while one is published, or set aside */

    atomic_bool has_tripped; /* the rest is set */
    int64_t step;
    int rank;
    host_name_t host; /* empty if it is not known */
    char message[ERROR_TEXT_SIZE];
} guard_t;

train_status_t guard_open(guard_t *guard, const strings_t *metrics, names_t *names);

/* True if it trips now. It has then set aside the checkpoints from that step on. */
bool guard_check(guard_t *guard, const row_t *row, const char *trial_dir,
                 const trial_record_t *record);
/* Fails for a checkpoint that is made in such a step. */
train_status_t guard_allow_checkpoint(const guard_t *guard, int64_t step);

/* NULL if it has not tripped, or memory ran out. */
failure_t *guard_failure(const guard_t *guard);
void guard_warn_of_unlogged(const guard_t *guard);
