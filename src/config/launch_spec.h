/* What trainrun has decided for its ranks, and passes to them beside the settings. */
#pragma once

#include "config/settings.h"

#define LAUNCH_VARIABLE "TRAINRUN_SETTINGS"

typedef struct trial_address {
    json_t *source;
    char *directory, *id, *name, *experiment;
} trial_address_t;

/* A rank's place among all the ranks that a sweep has on its host. */
typedef struct rank_slot {
    json_t *source;
    int index, count;
} rank_slot_t;

/* How a sweep stops this trial early. The pruner's own options are in `source`. */
typedef struct pruning {
    json_t *source;
    char *pruner, *directory, *metric, *mode;
    int64_t trial;    /* its point's index in the sweep. Trials of one point share their fate */
    bool scores_best; /* so far, and not its latest value */
    bool runs_to_end; /* it is stopped only for being poor */
} pruning_t;

typedef struct launch_spec {
    json_t *source;
    char *job_id, *attempt_id; /* for the trial's lock and its list of attempts */
    trial_address_t *claimed;  /* the trial that trainrun has locked for the ranks */
    double stop_after;         /* seconds from the launch until a time limit is near, or infinite */
    double limit_after;        /* and until it is reached; 0 if that is not known */
    LIST_OF(rank_slot_t) slots;
    bool hosts_from_scheduler; /* the list of hosts is a part of the allocation */
    int gpus_from_slurm; /* for each rank: Slurm picks them, and the hosts and CPUs with them */
    pruning_t *pruning;
    json_t *used_params;     /* by name, those that are in the program's arguments */
    strings_t requeued_jobs; /* the scheduler's, whose trials are waiting for them */

    /* For torch.distributed. */
    char *first_host;    /* rank 0's, if it is known */
    char *ranks_by_host; /* as Slurm writes it, "4(x3),2", if the hosts fill in order */
    int port, restarts;

    char *local_storage; /* for snapshots; NULL if the attempt takes none */
    char *survivors_dir; /* where a host that outlives the starter says so */
} launch_spec_t;

extern const schema_t launch_spec_schema, trial_address_schema, pruning_schema;

/* Both as one object; and back, into zeroed structs that must be cleared whatever happens. The
 * address of --mlflow is hidden, as a program may print its variables. */
json_t *launch_to_json(const settings_t *settings, const launch_spec_t *spec);

char *launch_to_text(const settings_t *settings, const launch_spec_t *spec);
train_status_t launch_from_json(const json_t *object, settings_t *settings, launch_spec_t *spec);
train_status_t launch_from_text(const char *text, settings_t *settings, launch_spec_t *spec);
void launch_clear(settings_t *settings, launch_spec_t *spec);
