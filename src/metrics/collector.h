/* Empties the rings, and turns what the rank's threads logged into its stream of frames. For one
 * thread at a time. */
#pragma once

#include "aggregate/source.h"
#include "metrics/recorder.h"

/* Zero all but the first two fields. */
typedef struct collector {
    recorder_t *recorder;
    int rank;

    bool ending;        /* set it, and the last step is passed on too */
    unsigned syncs_due; /* raise it after a flush, and a sync follows what was flushed */

    position_t position; /* of what is being gathered */
    int64_t time_ms;
    cell_table_t cells;
    cell_table_t flushed; /* this step's earlier parts, for train_allreduce_metric */
    bool lacks_flushed;   /* some of them, for want of memory */
    struct axis_value {
        int64_t own_step;
        size_t order;
        uint32_t id;
        double value;
    } * axis_values;
    size_t axis_count, axis_capacity;
    uint8_t *reductions; /* by id: the one that this rank chose, plus 1; else 0 */
    size_t reduction_capacity;
    uint64_t dropped;
    progress_t reported;
} collector_t;

/* Appends frames to the source while it has room. Returns the most records that one ring held. */
size_t collector_run(collector_t *collector, source_t *source);

/* Ends a recorder's provisional time, if it is in that. What it has logged joins `position`. */
void collector_settle(collector_t *collector);

choice_t collector_choice(const collector_t *collector, uint32_t id);

void collector_free(collector_t *collector);
