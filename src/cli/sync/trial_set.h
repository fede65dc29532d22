/* The trials that one sync sends, and a round of bringing them and their sweeps up to date. */
#pragma once

#include "cli/cli.h"
#include "cli/sync/trial_sync.h"

typedef struct member {
    trial_sync_t sync;
    char *announced_run;
    int failures; /* in a row */
    bool is_done; /* it has had its last update, or has been given up */
} member_t;

/* Zero all but the first three fields. */
typedef struct trial_set {
    const command_line_t *given;
    destination_t destination;
    bool follows;

    member_t *members;
    size_t count, capacity;
    size_t first;         /* where a round starts, so that one trial cannot hold up the rest */
    json_t *known;        /* their directories, as keys */
    json_t *stale_sweeps; /* the experiment of each, by its directory */
    bool may_grow;        /* a target stands for an experiment or a sweep */
    bool had_trouble;     /* and that has been said */
    uint64_t progress;    /* it changes whenever something gets through */
} trial_set_t;

/* Adds the trials that the command line means. Only the first call complains. */
void trial_set_find(trial_set_t *set);
void trial_set_free(trial_set_t *set);

/* TRAIN_ERR_BUSY if another sync was in the way of a trial, and TRAIN_ERR_STATE if one needs
 * another try. The other failures are the server's. */
train_status_t trial_set_update(trial_set_t *set, bool is_last);

/* Is none of the trials running, nor a sweep that may add some? */
bool trial_set_has_ended(const trial_set_t *set);
