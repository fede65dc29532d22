/* Which of a trial's points a run has, and sending it the others. Nothing is kept on our side.
 *
 * Each name's points go in rising order, and the server tells the highest step that it has of each.
 * A tag has a checksum of all that was sent. If the trial's points up to those steps give the same
 * checksum, they are what the server has. Otherwise, as after a kill, its points are read back. So
 * none is sent twice, which a server with a file store would keep, and any would refuse of a NaN.
 */
#pragma once

#include "cli/sync/curves.h"
#include "cli/sync/run.h"

typedef struct stored_point {
    uint64_t place, whole; /* hashes: of the key, step and time; and of the value too */
} stored_point_t;

typedef struct highest_step {
    bool is_known;
    int64_t step;
} highest_step_t;

/* Start it zeroed, which also stands for an empty run. */
typedef struct ledger {
    uint64_t count, checksum; /* of the run's points */
    highest_step_t *highest;  /* by curve */
    size_t highest_capacity;
    stored_point_t *read_back; /* sorted; NULL if the checksum made that needless */
    size_t read_back_count, read_back_capacity;

    uint64_t unknown; /* the run's points that the trial does not have */
    uint64_t altered; /* those to which a later line has given another value */
} ledger_t;

void ledger_clear(ledger_t *ledger);

/* Compares the run with the trial. It opens *curves, and leaves them at their start. Metrics that
 * the trial never had, which someone else has added to the run, are left out of everything. */
train_status_t ledger_open(ledger_t *ledger, server_t *server, const run_t *run,
                           const char *directory, const trial_record_t *record, curves_t **curves);
/* False if another process has sent points since. */
bool ledger_is_current(const ledger_t *ledger, const run_t *run, const curves_t *curves);

/* Reads on in the curves, and sends what the run lacks. It adds their number to *sent. After a
 * failure, the ledger must be opened anew. */
train_status_t ledger_send(ledger_t *ledger, server_t *server, run_t *run, curves_t *curves,
                           const trial_record_t *record, bool is_last, uint64_t *sent);
