/* What rank 0 knows when it handles a request, and the handlers. Each blocks a thread of its own.
 */
#pragma once

#include "remote/rank/responder.h"

/* Between requests and the program's polls. */
typedef struct pending_requests {
    atomic_bool stop, checkpoint;
    atomic_bool polls_for_stop, polls_for_checkpoint;
    atomic_uint begun, commits; /* of saves; the second counts failures too */
    atomic_bool commit_failed;
} pending_requests_t;

static inline void pending_requests_note_begin(pending_requests_t *pending)
{
    atomic_store(&pending->checkpoint, false);
    atomic_fetch_add(&pending->begun, 1);
}

static inline void pending_requests_note_commit(pending_requests_t *pending, train_status_t status)
{
    atomic_store(&pending->commit_failed, status != TRAIN_OK);
    /* One that is taken again has no commit of its own. */
    atomic_store(&pending->commits, atomic_load(&pending->begun));
}

typedef struct job_facts {
    /* These do not change. */
    const layout_t *layout;
    responder_t *responder; /* only its queue, and the atomics of its status, may be used */
    const char *trial_dir, *trial_id, *trial_name;
    const json_t *ranks; /* each with its host */
    pending_requests_t *pending;

    atomic_bool is_tracing;
    atomic_bool is_closing;  /* the program is over */
    atomic_bool must_yield;  /* the program's own trace wants its turn */
    _Atomic uint64_t effort; /* grows while a handler gets anywhere */
} job_facts_t;

typedef struct task {
    const json_t *request;
    atomic_bool *is_cancelled; /* a trace then ends early, and is still written */
} task_t;

/* Each checks its request. docs/profiling.md describes the answers. */
typedef train_status_t (*handler_f)(job_facts_t *job, const task_t *task, json_t **answer);

/* {duration_s} or {steps, timeout_s}; delay_s, level, with_input, ranks, buffer_bytes, name. */
train_status_t handle_trace(job_facts_t *job, const task_t *task, json_t **answer);
/* Only the checks of that, which need no job. */
train_status_t trace_request_check(const json_t *request);
/* Gathers what the ranks have recorded by themselves: {owner, last_step, logdir, name}. */
train_status_t handle_collect(job_facts_t *job, const task_t *task, json_t **answer);
/* {duration_s, level} */
train_status_t handle_monitor(job_facts_t *job, const task_t *task, json_t **answer);

/* By its `command`. The only way in for a request from outside. */
train_status_t handle_request(job_facts_t *job, const task_t *task, json_t **answer);

/* Reads a number that the request may leave out, and refuses one that is out of range. */
train_status_t request_number(const json_t *request, const char *key, double least, double most,
                              double *value);

/* How long ranks may take to answer. Below MPI_THREAD_MULTIPLE, each hop takes them a step. */
double job_reply_timeout_s(const job_facts_t *job);

static inline bool task_is_over(const job_facts_t *job, const task_t *task)
{
    return atomic_load(task->is_cancelled) || atomic_load(&job->is_closing);
}

/* Finds the rank that holds the others up. */

/* Returns its index, or -1 if none stands out. A rank that did not answer is NULL. */
int straggler_find(const rank_status_t *const *ranks, int count);
