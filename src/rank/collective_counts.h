/* How far a rank has got through the collectives that need every rank of its trial. All ranks make
 * the same ones, so a rank that is inside one which a finalizing rank never began will wait for
 * ever. One that is only slow has a count no higher than the other's. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Each grows on the way into a call and on the way out, so it is odd inside one. They wrap. */
typedef struct collective_counts {
    uint32_t library;
    uint32_t mpi; /* the program's own; 0 where they cannot be seen */
} collective_counts_t;

static inline bool collective_counts_equal(collective_counts_t a, collective_counts_t b)
{
    return a.library == b.library && a.mpi == b.mpi;
}

static inline bool collective_is_open(collective_counts_t counts)
{
    return counts.library % 2 || counts.mpi % 2;
}

static inline bool collective_is_deserted(collective_counts_t waiting,
                                          collective_counts_t finalizing)
{
    if (collective_is_open(finalizing)) /* another of its threads is still at work */
        return false;
    return (waiting.library % 2 && (int32_t)(waiting.library - finalizing.library) > 0)
           || (waiting.mpi % 2 && finalizing.mpi && (int32_t)(waiting.mpi - finalizing.mpi) > 0);
}
