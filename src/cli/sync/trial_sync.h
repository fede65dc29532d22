/* Brings one trial's run up to date, as often as it is asked to. It only reads the trial. */
#pragma once

#include "api/reader/reader.h"
#include "cli/sync/destination.h"
#include "cli/sync/ledger.h"

/* Zero all but the first field. */
typedef struct trial_sync {
    char *directory;

    train_trial_t *trial; /* as of the latest update; NULL before the first */
    bool had_rows;        /* before that was read */
    run_t run;
    uint64_t sent; /* points, to this run */

    char *parent_id;
    curves_t *curves; /* NULL unless the ledger is open */
    ledger_t ledger;
    uint64_t stamp; /* of the trial's files, when an update last succeeded */
    bool has_warned_of_lines, has_warned_of_annotations;
} trial_sync_t;

/* With `is_last`, no point is held back. *changed is false if there was nothing to do. Besides the
 * statuses of server.h and turn.h, TRAIN_ERR_STATE is worth another try. */
train_status_t trial_sync_update(trial_sync_t *sync, const destination_t *destination, bool is_last,
                                 bool *changed);
void trial_sync_free(trial_sync_t *sync);
