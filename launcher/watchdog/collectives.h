/* What the ranks' flight records say when they are laid side by side. */
#pragma once

#include "watchdog/job.h"

/* Start it zeroed. */
typedef struct finding {
    buffer_t text;    /* whole lines; empty if nothing was found */
    bool is_mismatch; /* ranks are in different collectives */
    bool is_passed;   /* every rank has got through that one, so it need not be the trouble */
    bool is_polled;   /* the call does not block, so those who wait may be seen outside MPI */
    int rank;         /* to blame, or -1 */
    int64_t step;     /* that it was in then, or -1 */
} finding_t;

void finding_free(finding_t *finding);
#define finding_auto_t AUTO(finding_free) finding_t

/* Ranks that have made different calls. It holds at any time, however old the records are. */
void collectives_find_mismatch(const job_t *job, finding_t *finding);
/* For a job that stands still: the same, and ranks that never reached a call of the others. */
void collectives_explain_stall(const job_t *job, finding_t *finding);

/* Lists the latest calls of one rank. */
void collectives_append_latest(const job_t *job, int rank, buffer_t *out);
