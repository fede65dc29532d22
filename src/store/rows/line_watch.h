/* Copes with what others do to result.json or summaries.json while a job writes them. */
#pragma once

#include "store/rows/line_writer.h"

/* Zero all but the first four fields. */
typedef struct line_watch {
    line_writer_t *lines;
    int world_size;
    int64_t first_step;     /* of this attempt */
    uint64_t earlier_steps; /* how many the file had then, if that is known */
    uint64_t lost_values;   /* at least; a step of an earlier attempt counts as one */
    bool needs_recount;
} line_watch_t;

/* A file that was replaced, renamed or deleted is put back as it was written. One that was changed
 * in place is taken as it is, and what it lacks is counted: that sets *edited. It says what it did.
 * After a failure it can be called again. Only for the holder of the trial's lock. */
train_status_t line_watch_check(line_watch_t *watch, bool *edited);
/* After such a failure at the end: counts all of a file that was not mended as lost. */
void line_watch_give_up(line_watch_t *watch);
