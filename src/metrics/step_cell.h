/* What this rank has logged under one name in its current step, wherever that has got to. */
#pragma once

#include "metrics/collector.h"

/* For the thread that may run the collector. It takes nothing out of the rings, so it needs no
 * room downstream. The cell is sealed, and has the rank's choice of reduction. */
train_status_t step_cell_read(const collector_t *collector, uint32_t id, int64_t *step,
                              cell_t *cell);

/* How many records that would have to look through. */
size_t step_cell_backlog(const collector_t *collector);
