/* The checkpoint that a run starts from: the newest candidate that is not found to be damaged.
 *
 *               +--------- damage: set it aside ----------+
 *               v                                         |
 *    next candidate --- its headers are sound ---> PREVIEWED --- all of it is read ---> VERIFIED
 *        |      |                                         |
 *        |      +--- none is left, and none need be ---> VERIFIED, with no path
 *        +---------- none is left ---> FAILED <--- damage, but the run may no longer move
 *
 * origin_read is the only way through this. The start, a restore and a rank that checks alone
 * differ only in what they read, and in their team. For one thread at a time. */
#pragma once

#include "store/checkpoint/checkpoint.h"
#include "store/origin/candidates.h"
#include "store/origin/preview.h"

typedef enum origin_state {
    ORIGIN_UNCHOSEN,
    ORIGIN_PREVIEWED,
    ORIGIN_VERIFIED, /* nothing changes from then on */
    ORIGIN_FAILED,   /* nor from then on, but for origin_abandon */
} origin_state_t;

/* What it needs to know of the run. */
typedef struct origin_hooks {
    bool (*may_move)(void *data);      /* the program has learnt nothing of the origin so far */
    bool (*may_set_aside)(void *data); /* this process holds the trial */
    train_status_t (*has_moved)(void *data);
    void *data;
} origin_hooks_t;

/* Zero all but the hooks. */
typedef struct origin {
    origin_hooks_t hooks;
    candidates_t candidates;
    atomic_int state;
    saved_error_t failure;

    char *path; /* NULL for none */
    preview_t preview;
    int64_t first_step;
    bool is_own, restarts_steps;
    bool is_snapshot;     /* each host has only its own ranks' files */
    bool has_sound_files; /* those besides the state's */
} origin_t;

static inline bool origin_is(const origin_t *origin, origin_state_t state)
{
    return atomic_load(&origin->state) == (int)state;
}

/* One way to read it. Both are collective, and agree on their outcome. */
typedef struct origin_reader {
    /* Optional. No failure of this counts against the checkpoint. */
    train_status_t (*prepare)(origin_t *origin, const team_t *team, void *data);
    /* TRAIN_ERR_FORMAT is proof of damage. Any other failure ends the search: going on from an
     * earlier checkpoint would throw good work away. */
    train_status_t (*read)(origin_t *origin, const team_t *team, void *data);
    void *data;
    bool needs_checkpoint; /* it has changed the program's memory, so it cannot start afresh */
} origin_reader_t;

/* These three are collective, and agree on their outcome. */
train_status_t origin_read(origin_t *origin, const team_t *team, const origin_reader_t *reader);
/* The first choice, among rank 0's candidates. If it `may_defer`, and the manifest says that the
 * program will restore it, the state's files are left for that restore to verify. */
train_status_t origin_choose(origin_t *origin, const team_t *team, bool may_defer);
train_status_t origin_verify(origin_t *origin, const team_t *team);

/* After a failure: the run has no origin. */
void origin_abandon(origin_t *origin, train_status_t status);
void origin_clear(origin_t *origin);

/* Equal on ranks that have come to the same candidate. */
int64_t origin_place(const origin_t *origin);
bool origin_has_other_rank_count(const origin_t *origin, int ranks);
/* The tensor for one of the program's names, or NULL. */
const stored_tensor_t *origin_look_up(const origin_t *origin, const char *name);
/* NULL also if it has none that a job of that many ranks can use. */
const stored_tensor_t *origin_find_tensor(const origin_t *origin, int ranks, const char *name,
                                          bool is_per_rank);
/* As --init-from does with an optimiser's, and by its rules. */
static inline bool origin_leaves_out(const origin_t *origin, const stored_tensor_t *tensor)
{
    return origin->restarts_steps
           && origin->preview.init_names.is_left_out[tensor - origin->preview.inventory.tensors];
}

/* Adds the names of its tensors that have been restored, or of the others, and makes a set. */
train_status_t origin_list_tensors(const origin_t *origin, bool restored, strings_t *names);
