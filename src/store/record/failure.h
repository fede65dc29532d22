/* Why an attempt failed: the `failure` of trial.json. */
#pragma once

#include "base/base.h"

typedef enum failure_kind {
    FAILURE_UNKNOWN, /* a later version's */
    FAILURE_EXIT,
    FAILURE_SIGNAL,
    FAILURE_OOM,
    FAILURE_HANG,
    FAILURE_HOST,
    FAILURE_NAN,
    FAILURE_MISMATCH,
    FAILURE_STORAGE,
    FAILURE_SPIKE,
} failure_kind_t;

/* What is not known is NULL, or -1. */
typedef struct failure {
    json_t *source;
    failure_kind_t kind;
    int rank, exit_status;
    int64_t step, memory_bytes, peak_memory_bytes;
    char *host, *signal, *message, *span, *backtrace;
    strings_t last_lines;
    int64_t skipped_steps; /* whose data a guard's trip has left out; else 0 */
} failure_t;

extern const schema_t failure_schema;

/* NULL if memory ran out. */
failure_t *failure_create(failure_kind_t kind, int rank, const char *host, int64_t step);
/* With its secrets hidden. NULL for NULL, or if memory ran out. */
failure_t *failure_copy_to_store(const failure_t *failure);
/* For a process that was ended by `signal_number`, or else exited with `exit_status`. */
void failure_set_ending(failure_t *failure, int exit_status, int signal_number);

/* The message for a rank that finalized while `waiting_rank` still needed it. `call` may be NULL.
 */
path_t failure_describe_desertion(int waiting_rank, const char *call);

/* Is it a guard's trip? `failure` may be NULL. */
static inline bool failure_is_divergence(const failure_t *failure)
{
    return failure && (failure->kind == FAILURE_NAN || failure->kind == FAILURE_SPIKE);
}

static inline void failure_destroy(failure_t *failure)
{
    schema_destroy(&failure_schema, failure);
}
