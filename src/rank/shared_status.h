/* The status that a rank shares with its trainrun wrapper. It tells the wrapper where the rank is
 * when the rank can no longer say so, and carries the wrapper's requests the other way. */
#pragma once

#include "profiler/span_table.h"
#include "rank/collective_counts.h"
#include "rank/flight_record.h"

#include <sysexits.h>

#define SHARED_STATUS_VARIABLE "TRAINRUN_PAGE"

/* Tells the wrapper to look at the status. A process that does not expect it ignores it. */
#define SHARED_STATUS_SIGNAL SIGURG

/* A rank shares nothing with a wrapper of another version or size. Raise this with any change that
 * keeps the size. */
enum {
    SHARED_STATUS_VERSION = 4
};

/* How a library's line about that starts, in every release. */
#define SHARED_STATUS_MISMATCH "trainrun and libtrain are of different versions"

typedef enum rank_phase {
    PHASE_UNKNOWN, /* the program has not called the library */
    PHASE_STARTING,
    PHASE_RUNNING,
    PHASE_FINISHED,
    PHASE_INERT,
    PHASE_FAILED_TO_START,
} rank_phase_t;

/* The library's calls in which a rank may wait for others. */
typedef enum waiting_call {
    CALL_NONE,
    CALL_BARRIER,
    CALL_BROADCAST,
    CALL_ALLREDUCE,
    CALL_CHECKPOINT,
    CALL_POLL,
    CALL_FINALIZE,
    CALL_EXPORT,
    CALL_ALLGATHER,
    CALL_REDUCE_SCATTER,
    CALL_ALLREDUCE_METRIC,
} waiting_call_t;

typedef struct shared_status {
    /* Set by the wrapper before the program starts; all zero if there is no wrapper. */
    uint32_t version, size;
    pid_t wrapper;
    bool supervised; /* trainrun is on the outside too, and decides when the job ends */

    /* From the wrapper, or from a signal handler. */
    condition_t wake_service; /* wakes the rank's service thread */
    atomic_int stop_signal;
    atomic_bool drain_requested; /* the job is over: save what was logged */
    atomic_bool crash_examined, crash_traced;

    /* With no supervisor, rank 0's wrapper keeps changing this while it needs no heartbeats. The
     * library carries it down the tree to the other wrappers. */
    atomic_uint lead_pulse;

    /* From the rank. */
    atomic_int pid, phase, call;
    _Atomic int64_t step; /* -1 until it begins one */
    atomic_bool past_first_step;
    atomic_bool is_misconfigured; /* a parameter was not of the type that it asked for */
    _Atomic uint32_t library_collectives, mpi_collectives; /* a collective_counts_t */
    atomic_int file_calls;       /* how many of the library's have not returned */
    _Atomic uint64_t progress;   /* grows with any other sign of progress */
    atomic_bool polls;           /* it has asked whether to stop, or to save */
    atomic_bool stops_unguarded; /* the library catches no signal, and the program blocks no stop */
    atomic_bool has_failed;      /* whatever its exit status, as by train_fail */
    atomic_bool is_saving;       /* a checkpoint, which a stop should wait for */
    atomic_int stop_reason;      /* that the program was told of */
    atomic_bool stop_unnoticed;  /* a stop signal came, and no handler of the program's ran */
    atomic_bool drained;
    atomic_bool is_hopeless;   /* it has failed, and a restart would fail in the same way */
    atomic_bool needs_storage; /* it has failed only for having started from a snapshot */
    atomic_uint examinations;  /* grows when `trainctl stacks` asks for one */
    atomic_int crash_signal, crash_thread;
    atomic_bool has_trial; /* the next three are set */
    bool writes_trial;
    char attempt_id[16];
    path_t trial_dir;

    /* Most of these is never touched, and so takes no memory. */
    span_table_t spans;
    flight_record_t flight;
    char failure[ERROR_TEXT_SIZE]; /* the message, once has_failed is set */
    shared_secrets_t secrets;
} shared_status_t;

/* For the wrapper. */
train_status_t shared_status_create(bool supervised, shared_status_t **shared);

/* For the rank. Without a wrapper, the status is one of its own. */
shared_status_t *shared_status_attach(void);

/* Safe in a signal handler. */
void shared_status_notify(const shared_status_t *shared);
void shared_status_set_phase(shared_status_t *shared, rank_phase_t phase);

/* Only the first call counts. */
void shared_status_fail(shared_status_t *shared, const char *message);
/* That message, or an empty one if the rank has not failed. */
path_t shared_status_failure(const shared_status_t *shared);

/* Does this exit status, other than 0, say that the program has stopped as it was asked to? */
static inline bool exit_status_answers_stop(int exit_status, int stop_signal)
{
    return exit_status == EX_TEMPFAIL || (stop_signal && exit_status == 128 + stop_signal);
}

static inline collective_counts_t shared_status_collectives(const shared_status_t *shared)
{
    return (collective_counts_t){atomic_load(&shared->library_collectives),
                                 atomic_load(&shared->mpi_collectives)};
}

/* One thread at a time makes the library's collectives, so this needs no locked instruction. */
static inline void shared_status_count_collective(shared_status_t *shared)
{
    uint32_t count = atomic_load_explicit(&shared->library_collectives, memory_order_relaxed);
    atomic_store_explicit(&shared->library_collectives, count + 1, memory_order_relaxed);
}

/* Beats may race and lose counts; only their change matters. */
static inline void shared_status_note_progress(shared_status_t *shared)
{
    uint64_t progress = atomic_load_explicit(&shared->progress, memory_order_relaxed);
    atomic_store_explicit(&shared->progress, progress + 1, memory_order_relaxed);
}

static inline void shared_status_set_step(shared_status_t *shared, int64_t step)
{
    int64_t previous = atomic_load_explicit(&shared->step, memory_order_relaxed);
    if (previous >= 0 && previous < step)
        atomic_store_explicit(&shared->past_first_step, true, memory_order_relaxed);
    atomic_store_explicit(&shared->step, step, memory_order_relaxed);
}

const char *waiting_call_name(int call);
