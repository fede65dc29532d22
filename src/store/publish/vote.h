/* The vote on a checkpoint, over the merge tree. A rank's ballot stands for all the ranks below it,
 * so none hears from more than its children. The verdict goes down the same way. There is no MPI
 * and no I/O here, and it is for one thread at a time. */
#pragma once

#include "aggregate/tree.h"
#include "store/state/state_file.h"

typedef enum vote_message {
    VOTE_SEALS,  /* up, before the ballot: some rank_seal_t */
    VOTE_NANS,   /* the same: names of tensors, each with its terminator */
    VOTE_BALLOT, /* up */
    VOTE_VERDICT /* down */
} vote_message_t;

typedef struct rank_seal {
    int64_t rank;
    file_seal_t seal;
} rank_seal_t;

typedef struct ballot {
    uint64_t tally;        /* of the replicas that were compared late */
    int failed_rank;       /* the lowest, if the outcome is a failure */
    saved_error_t outcome; /* its own */
} ballot_t;

/* Zero all but the first four. */
typedef struct vote {
    const layout_t *layout;
    /* False if it must be tried again later. */
    bool (*send)(void *data, int rank, vote_message_t kind, const void *bytes, size_t size);
    void *data;
    size_t message_bytes; /* at most */

    /* Of this rank and those below it. Rank 0 may read them once it has cast. */
    ballot_t ballot;
    buffer_t seals, nan_names;

    int heard, told; /* children */
    bool is_unsent, has_verdict;
    saved_error_t verdict;
} vote_t;

void vote_take_message(vote_t *vote, vote_message_t kind, const void *bytes, size_t size);
/* Sends what it can. */
void vote_pass_on(vote_t *vote);

/* A rank goes through these in order. */
static inline bool vote_has_heard_children(const vote_t *vote)
{
    return vote->heard == vote->layout->child_count;
}
/* Counts a failure, of this rank or of a child. */
void vote_add_outcome(vote_t *vote, int rank, const saved_error_t *outcome);
/* `seal` is NULL if it has no file. */
void vote_cast(vote_t *vote, uint64_t tally, const file_seal_t *seal, const buffer_t *nan_names);
/* For rank 0: what the ballots say, and then what has come of it. */
train_status_t vote_outcome(const vote_t *vote);
void vote_decide(vote_t *vote, const saved_error_t *verdict);
/* True once the verdict has come and has been passed on. The next vote may then begin. */
bool vote_take_verdict(vote_t *vote, saved_error_t *verdict);
