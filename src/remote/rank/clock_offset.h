/* How far rank 0's clock is ahead of this one. Rank 0 read its clock after we asked and before we
 * heard, so each exchange gives two bounds that hold however slow the network is. */
#pragma once

#include "profiler/records.h"

/* Start it zeroed. */
typedef struct clock_offset {
    int64_t least_ns, most_ns;
    int exchanges;
} clock_offset_t;

/* With `same_host`, bounds that allow it are taken to mean one and the same clock. */
void clock_offset_add(clock_offset_t *offset, int64_t asked_ns, int64_t answer_ns, int64_t heard_ns,
                      bool same_host);

/* Moves a recording's anchors to rank 0's clock, and sets its error. Measuring at both of its ends
 * takes care of a clock that runs at another rate. Either may have had no exchange. */
void clock_offset_apply(clock_offset_t at_start, clock_offset_t at_end, recording_head_t *head);
