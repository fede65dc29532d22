/* The command that starts the wrappers. To add a kind, fill in a starter_kind_t in a file of its
 * own, and list it in starter.c; site/launched_rank.c must know the variables that it sets. */
#pragma once

#include "config/launch_spec.h"
#include "starters/allocation.h"

typedef struct starter {
    const struct starter_kind *kind;
    path_t program;
    int ranks;
    hosts_t hosts, spares;          /* none if Slurm, mpirun or this host alone decides */
    const strings_t *own_arguments; /* the user's */
    bool on_this_host;
    /* In Slurm, unless the user has given hosts. */
    bool follows_slurm;
    bool shares_nodes; /* with the other trials of a sweep */
    bool spans_components;
    bool shows_trial_s_gpus; /* to each of its ranks */
    int gpus_from_slurm;     /* for each rank, where only Slurm can share them out */
    char mpi_type[32];       /* for srun */
} starter_t;

typedef struct starter_kind {
    const char *name;
    const char *program; /* NULL for the setting `mpirun` */
    /* The first kind that says yes is used. `program` is then mpirun's path, or empty. */
    bool (*is_suitable)(const starter_t *starter, const settings_t *settings);
    /* Optional, once it is chosen. */
    train_status_t (*set_up)(starter_t *starter);
    /* `variables` comes in with those that must reach the wrappers, and gains the starter's own. */
    void (*add_arguments)(const starter_t *starter, strings_t *command, strings_t *variables);
    /* Optional. Sets *scratch_dir to a directory that it made for one run, to be removed after it.
     */
    void (*prepare_run)(const starter_t *starter, strings_t *variables, path_t *scratch_dir);
    /* Optional. It runs in each wrapper, before the program starts. */
    void (*prepare_wrapper)(int rank);
    /* Optional. Puts the hosts in the order in which it will use them. */
    void (*order_hosts)(starter_t *starter);
    /* Optional. Given no hosts, might it find some in its own variables and files? */
    bool (*has_default_hosts)(const starter_t *starter);

    /* What the supervisor sends through it: to give the wrappers their next order; to end the job.
     */
    int control_signal, end_signal;
    bool end_signal_is_only_ours; /* nobody sends it to ask for a stop */
    bool hangs_on_unreached_host;
} starter_kind_t;

extern const starter_kind_t srun_starter, intel_starter, hydra_starter, open_mpi_starter;

/* The last kind, if none has that name. */
const starter_kind_t *starter_kind_named(const char *name);

/* Where the MPI of that mpirun is installed. */
path_t starter_prefix(const char *mpirun);

/* Those of --host or --hostfile, if any. */
train_status_t starter_read_hosts(const settings_t *settings, hosts_t *hosts);
/* On TRAIN_ERR_IO, errno says why the starter cannot run. */
train_status_t starter_choose(const settings_t *settings, const launch_spec_t *spec,
                              starter_t *starter);

void starter_free(starter_t *starter);

/* Has a spare stand in for the host of that name, or else of that rank, which may be -1. Gives the
 * spare's name, or an empty one if there is no such host or no spare for it. */
path_t starter_replace_host(starter_t *starter, const char *name, int rank);

/* Would that succeed? */
bool starter_has_spare_for(const starter_t *starter, const char *name, int rank);
/* Goes on without such a host, and its ranks. False, and no change, if there is none or if fewer
 * than `least_ranks` would remain. */
bool starter_drop_host(starter_t *starter, const char *name, int rank, int least_ranks);

/* Adds them all to the hosts, each with the most ranks that it might have to take over. */
void starter_use_spares(starter_t *starter);

void starter_command(const starter_t *starter, strings_t *command, strings_t *variables);
/* For the kinds. The first adds the user's arguments and the wrapper's command. */
void starter_add_wrapper(const starter_t *starter, strings_t *command);
/* Adds "-n N", and the hosts as "LIST_FLAG a:2,b:1" if that can say it all. If not, or if there is
 * no such flag, they go in a file for `file_flag`. */
void starter_add_ranks_and_hosts(const starter_t *starter, const char *list_flag,
                                 const char *file_flag, path_t (*line_of)(const host_t *host),
                                 strings_t *command);

/* When the starter itself ends a job, its words are the only record of why. Finds the rank that
 * they blame, or returns -1. */
int starter_blamed_rank(const char *messages, bool *called_abort);

/* Likewise the host that they say was lost, or an empty name. */
path_t starter_lost_host(const char *messages);
