/* Decides which rank writes what, so that each byte is written once and the ranks do about as much
 * as each other. */
#pragma once

#include "store/state/planning/claims.h"

/* What a rank does with a box that it holds. */
typedef struct portion {
    /* It writes this slice along the leading axis. Of a box with no such axis, 0 and 1 is all. A
     * count of 0 is nothing. */
    int64_t first, count;
    /* Over the holders that are taken to be equal, the weights add up to 0. See replica_tally. */
    int32_t weight;
    bool is_compared_late; /* after the call, since it is large and all those holders fence it */
    bool is_odd;           /* it differs from the lowest holder's, so it is stored apart, whole */
} portion_t;

/* What rank 0 learns of the replicas that differ. Start it zeroed. */
typedef struct odd_replicas {
    strings_t names; /* a set */
    json_t *ranks;   /* an array, in rising order */
} odd_replicas_t;

void odd_replicas_free(odd_replicas_t *odd);

/* For rank 0: appends a portion for each claim, in their order. */
train_status_t plan_portions(const buffer_t *claims, int ranks, buffer_t *portions,
                             odd_replicas_t *odd);
