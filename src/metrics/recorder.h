/* The training threads' side of the metric path: the rank's position, and a ring for each thread.
 */
#pragma once

#include "metrics/ring.h"

/* Asks for the rings to be emptied, and returns how long to sleep before asking again. */
typedef double (*ring_full_f)(void *data);

typedef struct recorder {
    _Atomic int64_t step, part;
    _Atomic int64_t finished_step; /* the one before `step`, or -1 */
    _Atomic int64_t first_step;    /* the program's own, once it has `stepped` */
    atomic_bool open;
    atomic_bool stepped; /* by the program, so events no longer advance the rank */
    /* The step that the run starts in may yet change. Meanwhile `step` is 0, and must not move. */
    atomic_bool is_provisional;
    const name_t *watched; /* if set, its reports are counted */
    int64_t origin_ms;     /* clock_now_ms when it was opened, which all ranks do together */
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
    condition_t collected;
} recorder_t;

/* On a zeroed recorder. Its owner then sets `open`, and may clear it again. */
train_status_t recorder_open(recorder_t *recorder, names_t *names, int64_t first_step,
                             ring_full_f on_full, void *on_full_data);

static inline bool recorder_is_open(recorder_t *recorder)
{
    return atomic_load_explicit(&recorder->open, memory_order_relaxed);
}

static inline bool recorder_is_provisional(recorder_t *recorder)
{
    return atomic_load_explicit(&recorder->is_provisional, memory_order_acquire);
}

/* The part is reset before the step moves, so a racing reader errs only backwards. */
static inline position_t recorder_position(recorder_t *recorder)
{
    int64_t step = atomic_load_explicit(&recorder->step, memory_order_acquire);
    return (position_t){step, atomic_load_explicit(&recorder->part, memory_order_acquire)};
}

/* A process has one recorder. This model of access is a single load, even in a shared library. */
extern _Thread_local ring_t *thread_ring __attribute__((tls_model("initial-exec")));

/* The rest are for an open recorder. */

/* Returns the rank's step afterwards, which is later than `step` if it was already. */
static inline int64_t recorder_advance(recorder_t *recorder, int64_t step)
{
    int64_t current = atomic_load_explicit(&recorder->step, memory_order_relaxed);
    while (current < step) {
        atomic_store_explicit(&recorder->part, 0, memory_order_relaxed);
        if (atomic_compare_exchange_weak(&recorder->step, &current, step)) {
            atomic_store_explicit(&recorder->finished_step, current, memory_order_relaxed);
            return step;
        }
    }
    return current;
}

/* The usual case of recorder_log, with nothing to look up or wait for. False if it did nothing. */
static inline bool recorder_log_at_once(recorder_t *recorder, const char *name, double value)
{
    ring_t *ring = thread_ring;
    if (UNLIKELY(!ring || !name))
        return false;
    const struct guess *guess = ring_guess(ring);
    uint64_t next = atomic_load_explicit(&ring->written, memory_order_relaxed);
    if (UNLIKELY(guess->constant != name || next + RECORDS_PER_CALL > ring->limit))
        return false;
    next = ring_note_position(ring, next, recorder_position(recorder));
    ring->records[next % RING_RECORDS] =
        (record_t){.tag = ring->previous_id = guess->id, .value = value};
    atomic_store_explicit(&ring->written, next + 1, memory_order_release);
    __builtin_prefetch(&ring->records[(next + RECORDS_PREFETCHED) % RING_RECORDS], true);
    return true;
}

void recorder_flush(recorder_t *recorder);
train_status_t recorder_log(recorder_t *recorder, const char *name, double value);
train_status_t recorder_log_weighted(recorder_t *recorder, const char *name, double value,
                                     double weight);
train_status_t recorder_log_event(recorder_t *recorder, const train_event_t *event);
train_status_t recorder_attach(recorder_t *recorder, const char *name, attachment_kind_t kind,
                               const char *bytes, size_t size);
train_status_t recorder_set_reduction(recorder_t *recorder, const char *name,
                                      train_reduction_t how);
