/* --guard: rank 0's writer shows it each row, and it trips at values that are not finite, or are
 * beyond a bound. */
#pragma once

#include "formats/row.h"
#include "store/policy/metric_watch.h"
#include "store/publish/publisher.h"
#include "store/record/record.h"

#include <sysexits.h>

enum {
    EXIT_NOT_FINITE = EX_DATAERR
};

/* Bad values in a row. All but the count is of the first. */
typedef struct bad_run {
    int64_t count, step;
    int rank;
    bool is_spike;
    char text[400]; /* such as "loss is NaN on rank 2" */
} bad_run_t;

typedef struct guarded {
    const char *rule; /* as it was given */
    metric_watch_t watch;
    bad_run_t bad;
    const name_t *name, *near;  /* the second is one that may have been meant */
    bool was_logged, is_missed; /* the user has been told that it was not */
} guarded_t;

/* Zeroed, it guards nothing. */
typedef struct guard {
    guarded_t *metrics;
    size_t count;
    int64_t patience, skip_steps;
    int64_t rows;                /* that it has seen */
    _Atomic int64_t finite_step; /* the latest in which one was good and none in doubt, or -1 */
    publisher_t *publisher;
    atomic_bool has_data_steps; /* some rank has called train_data_step */
    bool warned_of_data_steps;

    atomic_bool has_tripped; /* the rest is set */
    bad_run_t cause;
    int64_t skipped_steps;
    host_name_t host; /* empty if it is not known */
    char message[ERROR_TEXT_SIZE];
} guard_t;

/* The settings must outlive it. */
train_status_t guard_open(guard_t *guard, const settings_t *settings, names_t *names,
                          publisher_t *publisher);

/* What it has seen so far, for a manifest; and back from that, which may be NULL. */
json_t *guard_save(const guard_t *guard);
void guard_restore(guard_t *guard, const json_t *saved);

/* True if it trips now. It has then told the publisher, and put any skip in the record. */
bool guard_check(guard_t *guard, const row_t *row, trial_record_t *record);
/* Has it tripped, or is a metric's latest value bad? For the thread that shows it the rows. */
bool guard_has_doubts(const guard_t *guard);
/* For one that is yet to be begun. */
train_status_t guard_allow_checkpoint(const guard_t *guard);

/* NULL if it has not tripped, or memory ran out. */
failure_t *guard_failure(const guard_t *guard);

/* guard_warnings.c: settings that have no effect. The first is for each row that has not tripped
 * it, and the second for a checkpoint and for the end. */
void guard_count_row(guard_t *guard, const row_t *row);
void guard_warn_if_idle(guard_t *guard, const trial_record_t *record, bool at_end);
