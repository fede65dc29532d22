/* A run on the server: finding or making it, and changing all of it but its points. */
#pragma once

#include "cli/sync/server.h"

#define EXPERIMENT_ID_VARIABLE "MLFLOW_EXPERIMENT_ID"

/* The tags that start so are ours, to change and to remove. */
#define OWN_TAG "libtrain."
#define KEY_TAG OWN_TAG "key"     /* what the run stands for */
#define SENT_TAG OWN_TAG "sent"   /* see ledger.h */
#define NOTES_TAG OWN_TAG "notes" /* what we last gave as the description */

/* As the server last told of it, with our changes since. Start it zeroed. */
typedef struct run {
    char *id, *experiment_id, *status;
    int64_t end_time_ms;
    json_t *tags, *params; /* objects of strings */
    json_t *latest;        /* an array: each metric's point of the highest step */
} run_t;

void run_clear(run_t *run);
#define run_auto_t AUTO(run_clear) run_t

typedef struct run_identity {
    const char *experiment, *name;
    const char *key; /* any text that no other run of the experiment has */
    double created;
    const char *experiment_id; /* if it is set, `experiment` is NULL or must be that one's name */
} run_identity_t;

/* Makes the run, and its experiment, if there is none. */
train_status_t run_open(server_t *server, const run_identity_t *identity, run_t *run);
/* Asks again. Clears the run if it has been deleted. */
train_status_t run_refresh(server_t *server, run_t *run);
/* Points cannot be deleted. So this deletes the run, and gives an empty one with the same tags. */
train_status_t run_replace(server_t *server, const run_identity_t *identity, run_t *run);

/* These three send only what differs. The first also removes our own tags that are not `wanted`. */
train_status_t run_match_tags(server_t *server, run_t *run, json_t *wanted);
/* MLflow lets no parameter change, so one that has changed is put in `tags` instead. */
train_status_t run_add_params(server_t *server, run_t *run, json_t *params, json_t *tags);
train_status_t run_set_status(server_t *server, run_t *run, const char *status, double ended);

train_status_t run_set_tag(server_t *server, run_t *run, const char *key, const char *value);

/* Its page in MLflow's own interface. */
path_t run_url(const server_t *server, const run_t *run);
