/* A team whose ranks are threads. A send waits for its receive, so an order that could deadlock
 * under MPI does so here. */
#ifndef TESTS_THREADED_TEAM_H
#define TESTS_THREADED_TEAM_H

#include "aggregate/team.h"

enum {
    MOST_THREADED_RANKS = 300
};

typedef struct threaded_rank {
    team_t team;
    pthread_t thread;
    saved_error_t outcome;
    bool talks_to[MOST_THREADED_RANKS];
    const void *offer; /* in a collective, or a send */
    size_t offer_bytes;
    int offered_to; /* or -1 */
} threaded_rank_t;

static struct {
    threaded_rank_t ranks[MOST_THREADED_RANKS];
    pthread_barrier_t barrier;
    pthread_mutex_t mutex;
    pthread_cond_t changed[MOST_THREADED_RANKS]; /* the offer of that rank */
    train_status_t (*work)(const team_t *team, void *data);
    void *data;
} threaded;

static inline void threaded_offer(const team_t *team, const void *data)
{
    threaded.ranks[team->rank].offer = data;
    pthread_barrier_wait(&threaded.barrier);
}

static inline train_status_t threaded_agree(const team_t *team, train_status_t status)
{
    saved_error_t own = error_save(status), lowest = {0};
    threaded_offer(team, &own);
    for (int rank = 0; rank < team->size && lowest.status == TRAIN_OK; rank++)
        lowest = *(const saved_error_t *)threaded.ranks[rank].offer;
    pthread_barrier_wait(&threaded.barrier);
    return error_restore(&lowest);
}

static inline train_status_t threaded_broadcast(const team_t *team, void *data, size_t bytes)
{
    threaded_offer(team, data);
    if (team->rank && bytes)
        memcpy(data, threaded.ranks[0].offer, bytes);
    pthread_barrier_wait(&threaded.barrier);
    return TRAIN_OK;
}

static inline train_status_t threaded_combine(const team_t *team, uint8_t *bits, size_t bytes)
{
    threaded_offer(team, bits);
    for (int rank = 1; team->rank == 0 && rank < team->size; rank++)
        for (size_t i = 0; i < bytes; i++)
            bits[i] |= ((const uint8_t *)threaded.ranks[rank].offer)[i];
    pthread_barrier_wait(&threaded.barrier);
    return threaded_broadcast(team, bits, bytes);
}

static inline train_status_t threaded_send(const team_t *team, int rank, const void *data,
                                           size_t bytes)
{
    threaded_rank_t *self = &threaded.ranks[team->rank];
    pthread_mutex_lock(&threaded.mutex);
    self->talks_to[rank] = threaded.ranks[rank].talks_to[team->rank] = true;
    self->offer = data;
    self->offer_bytes = bytes;
    self->offered_to = rank;
    pthread_cond_broadcast(&threaded.changed[team->rank]);
    while (self->offered_to >= 0)
        pthread_cond_wait(&threaded.changed[team->rank], &threaded.mutex);
    pthread_mutex_unlock(&threaded.mutex);
    return TRAIN_OK;
}

static inline train_status_t threaded_receive(const team_t *team, int rank, void *data,
                                              size_t bytes)
{
    threaded_rank_t *sender = &threaded.ranks[rank];
    pthread_mutex_lock(&threaded.mutex);
    while (sender->offered_to != team->rank)
        pthread_cond_wait(&threaded.changed[rank], &threaded.mutex);
    if (sender->offer_bytes != bytes)
        abort();
    if (bytes)
        memcpy(data, sender->offer, bytes);
    sender->offered_to = -1;
    pthread_cond_broadcast(&threaded.changed[rank]);
    pthread_mutex_unlock(&threaded.mutex);
    return TRAIN_OK;
}

static inline void *threaded_run_rank(void *data)
{
    threaded_rank_t *self = data;
    self->outcome = error_save(threaded.work(&self->team, threaded.data));
    return NULL;
}

/* Gives the outcome, on which the ranks must agree. */
static inline train_status_t
run_team(int size, train_status_t (*work)(const team_t *team, void *data), void *data)
{
    threaded.work = work;
    threaded.data = data;
    pthread_barrier_init(&threaded.barrier, NULL, (unsigned)size);
    for (int rank = 0; rank < size; rank++)
        threaded.ranks[rank] =
            (threaded_rank_t){{rank, size, threaded_agree, threaded_broadcast, threaded_combine,
                               threaded_send, threaded_receive},
                              .offered_to = -1};
    for (int rank = 0; rank < size; rank++)
        if (pthread_create(&threaded.ranks[rank].thread, NULL, threaded_run_rank,
                           &threaded.ranks[rank]))
            abort();
    for (int rank = 0; rank < size; rank++)
        pthread_join(threaded.ranks[rank].thread, NULL);
    pthread_barrier_destroy(&threaded.barrier);
    for (int rank = 1; rank < size; rank++)
        if (threaded.ranks[rank].outcome.status != threaded.ranks[0].outcome.status)
            return FAIL(TRAIN_ERR_MPI, "rank %d disagrees: %s; %s", rank,
                        threaded.ranks[rank].outcome.text, threaded.ranks[0].outcome.text);
    return error_restore(&threaded.ranks[0].outcome);
}

#endif
