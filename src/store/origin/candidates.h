/* What a run may start from: a snapshot, the trial's own checkpoints, and then its parent's. */
#pragma once

#include "aggregate/team.h"
#include "store/record/record.h"

/* Start it zeroed. */
typedef struct candidates {
    json_t *source;
    char *snapshot; /* the directory of one that has been verified, and has yet to be tried */
    char *own_dir, *parent_dir;
    strings_t own, borrowed; /* names in those, oldest first, that have yet to be tried */
    bool restarts_steps;     /* the borrowed ones are for --init-from */
    bool are_bare_weights;   /* and are one file or folder that something else wrote */
    json_t *rules;           /* for --init-from: see settings_init_rules. NULL for none */
    char *why_not_afresh;    /* once none is left; NULL if the trial has no parent */
} candidates_t;

/* For rank 0. */
train_status_t candidates_list(candidates_t *candidates, const char *trial_dir,
                               const trial_record_t *record);
/* Collective: gives rank 0's to the others. */
train_status_t candidates_share(candidates_t *candidates, const team_t *team);
void candidates_clear(candidates_t *candidates);

static inline size_t candidates_count(const candidates_t *candidates)
{
    return !!candidates->snapshot + candidates->own.count + candidates->borrowed.count;
}

typedef struct candidate {
    path_t path; /* empty for none */
    bool is_own, has_manifest, is_snapshot;
} candidate_t;

/* The newest that is left. */
candidate_t candidates_take(candidates_t *candidates);
