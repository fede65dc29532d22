/* The training threads' side of the metric path: the rank's position, and a ring for each thread.
 */
#ifndef TRAIN_METRICS_RECORDER_H
#define TRAIN_METRICS_RECORDER_H

#include "base/thread.h"
#include "metrics/ring.h"

/* How long a thread waits for a writer that makes no progress. */
#define RECORDER_STALL_S 1.0

/* Asks for the rings to be emptied, and returns how long to sleep before asking again. */
typedef double (*ring_full_f)(void *data);

typedef struct recorder {
    _Atomic int64_t step, part;
    _Atomic int64_t finished_step; /* the one before `step`, or -1 */
    atomic_bool open;
    atomic_bool stepped;   /* by the program, so events no longer advance the rank */
    const name_t *watched; /* if set, its reports are counted */
    names_t *names;
    ring_full_f on_full;
    void *on_full_data;
    pthread_key_t ring_key;
    ring_t *_Atomic rings;

    char apart_from_position[CACHE_LINE];
    _Atomic uint64_t collections; /* those that had room to pass anything on */
    _Atomic uint64_t stalled_at;  /* collections + 1 when a wait last timed out */
    _Atomic uint64_t dropped;
    _Atomic size_t attached_bytes;   /* that rings point to */
    _Atomic int64_t reports;         /* steps in which the watched name was logged */
    _Atomic uint64_t reported_until; /* the latest of them, plus 1 */
    atomic_int waiters;
    bell_t collected;
} recorder_t;

/* On a zeroed recorder. Until then, and after `open` is cleared, every call gives TRAIN_ERR_STATE.
 */
train_status_t recorder_open(recorder_t *recorder, names_t *names, int64_t first_step,
                             ring_full_f on_full, void *on_full_data);

static inline bool recorder_is_open(recorder_t *recorder)
{
    return atomic_load_explicit(&recorder->open, memory_order_relaxed);
}

/* The part is reset before the step moves, so a racing reader errs only backwards. */
static inline position_t recorder_position(recorder_t *recorder)
{
    int64_t step = atomic_load_explicit(&recorder->step, memory_order_acquire);
    return (position_t){step, atomic_load_explicit(&recorder->part, memory_order_acquire)};
}

/* These are for an open recorder. */
train_status_t recorder_step(recorder_t *recorder, int64_t step);
void recorder_flush(recorder_t *recorder);
train_status_t recorder_log(recorder_t *recorder, const char *name, double value);
train_status_t recorder_log_weighted(recorder_t *recorder, const char *name, double value,
                                     double weight);
train_status_t recorder_log_event(recorder_t *recorder, const train_event_t *event);
train_status_t recorder_attach(recorder_t *recorder, const char *name, attachment_kind_t kind,
                               const char *bytes, size_t size);
train_status_t recorder_set_reduction(recorder_t *recorder, const char *name,
                                      train_reduction_t how);

/* Decides whether to go on waiting for the writer. Start it zeroed, and pass a count that grows
 * while there is progress. */
typedef struct stall_watch {
    uint64_t progress;
    double since;
} stall_watch_t;

bool stall_watch_expired(stall_watch_t *watch, uint64_t progress, double limit_s);

#endif
