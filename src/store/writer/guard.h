/* --guard: rank 0's writer shows it each row, and it trips at the first value that is not finite.
 */
#pragma once

#include "formats/row.h"
#include "store/publish/publisher.h"
#include "store/record/record.h"

#include <sysexits.h>

enum {
    EXIT_NOT_FINITE = EX_DATAERR
};

/* Zeroed, it guards nothing. */
typedef struct guard {
    struct guarded {
        const name_t *name, *near;  /* the second is one that may have been meant */
        bool was_logged, is_missed; /* the user has been told that it was not */
    } * metrics;
    size_t count;
    int64_t rows;                /* that it has seen */
    _Atomic int64_t finite_step; /* the latest in which one of them was finite, or -1 */
    publisher_t *publisher;

    atomic_bool has_tripped; /* the rest is set */
    int64_t step;
    int rank;
    host_name_t host; /* empty if it is not known */
    char message[ERROR_TEXT_SIZE];
} guard_t;

train_status_t guard_open(guard_t *guard, const strings_t *metrics, names_t *names,
                          publisher_t *publisher);

/* True if it trips now. It has then told the publisher. */
bool guard_check(guard_t *guard, const row_t *row, const trial_record_t *record);
/* For one that is yet to be begun. */
train_status_t guard_allow_checkpoint(const guard_t *guard);

/* NULL if it has not tripped, or memory ran out. */
failure_t *guard_failure(const guard_t *guard);
/* For a checkpoint, and for the end. */
void guard_warn_of_unlogged(guard_t *guard, bool at_end);
