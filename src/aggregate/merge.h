/* One node of the merge tree. It turns the streams of its sources into one stream of the same
 * kind, and decides when a silent source is no longer waited for. Source 0 is the rank itself. */
#pragma once

#include "aggregate/source.h"

typedef struct merge merge_t;

typedef struct merge_setup {
    names_t *names;
    int child_count;
    const int *child_heights; /* 0 for a child with none of its own */
    int64_t first_step;
    bool is_root; /* its reader shares the names */
    note_handler_f on_note;
    void *note_data;
} merge_setup_t;

/* Time, as the caller counts it since the last run. */
typedef struct merge_time {
    double elapsed_s;
    double waited_s;   /* the part of it in which a source that moved could have said so */
    double patience_s; /* for a source that is two steps behind */
} merge_time_t;

merge_t *merge_create(const merge_setup_t *setup);
void merge_destroy(merge_t *merge);

source_t *merge_source(merge_t *merge, int index);

/* Appends to `out` whatever is ready, stopping once it holds `out_limit` bytes. */
void merge_run(merge_t *merge, merge_time_t time, buffer_t *out, size_t out_limit);

/* A subtree must know how far the others have got before it can give up on one of its own ranks.
 * The first gives the step to tell a stalled child, or -1; the child passes it to the second. */
int64_t merge_hint_for(const merge_t *merge, int index);
void merge_take_hint(merge_t *merge, int64_t finished_step);

/* For a dying job: from now on, wait for nobody. */
void merge_stop_waiting(merge_t *merge);

/* Is all that came on time up to this position in the output? */
bool merge_has_passed(const merge_t *merge, position_t position);
/* Has every source ended, and is all they sent in the output? */
bool merge_is_finished(const merge_t *merge);
/* The same, counting sources that are not waited for as ended. */
bool merge_is_settled(const merge_t *merge);
