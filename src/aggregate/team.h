/* Ranks that take a step together. The job's ranks are one team, a process that acts alone is
 * another, and tests bring their own. So what is written for a team needs no MPI. */
#pragma once

#include "base/base.h"

typedef struct team team_t;

struct team {
    int rank, size;
    /* Collective. The first gives every rank the failure of the lowest that has one, the second is
     * from rank 0, and the third gives the bits that any rank has set. */
    train_status_t (*agree)(const team_t *team, train_status_t status);
    train_status_t (*broadcast)(const team_t *team, void *data, size_t bytes);
    train_status_t (*combine_bitmap)(const team_t *team, uint8_t *bits, size_t bytes);
    /* A send may wait for its receive, which has the same size. */
    train_status_t (*send)(const team_t *team, int rank, const void *data, size_t bytes);
    train_status_t (*receive)(const team_t *team, int rank, void *data, size_t bytes);
};

extern const team_t team_alone;

static inline train_status_t team_agree(const team_t *team, train_status_t status)
{
    return team->agree(team, status);
}

/* All that follow are collective, and agree on their outcome. */

/* *is_so becomes whether it is so on any rank. */
train_status_t team_find_any(const team_t *team, bool *is_so);

/* From or to rank 0, into empty buffers. The ranks' bytes lie end to end, in order. A buffer that
 * has failed stands for having run out of memory. No rank talks to more than 17 others. */
train_status_t team_broadcast_bytes(const team_t *team, buffer_t *bytes);
train_status_t team_gather_bytes(const team_t *team, const buffer_t *own, buffer_t *all);
train_status_t team_scatter_bytes(const team_t *team, const buffer_t *all, size_t size,
                                  buffer_t *own);
/* On rank 0, *all gains each of the ranks' packed texts once, in their order. */
train_status_t team_gather_names(const team_t *team, const buffer_t *own, strings_t *all);
/* From rank 0, whose NULL stands for having run out of memory. */
train_status_t team_broadcast_json(const team_t *team, json_t **value);
