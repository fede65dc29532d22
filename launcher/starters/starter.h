/* The command that starts the wrappers. To add a kind, fill in a starter_kind_t in a file of its
 * own, and list it in starter.c; site/launched_rank.c must know the variables that it sets. */
#pragma once

#include "config/launch_spec.h"
#include "placement/hosts.h"
#include "site/scheduler.h"

typedef struct starter {
    const struct starter_kind *kind;
    path_t program;
    int ranks;
    hosts_t hosts;                /* none if the scheduler, or this host alone, decides */
    const scheduler_t *scheduler; /* if the ranks go where it says */
    bool on_this_host;
} starter_t;

typedef struct starter_kind {
    const char *name;
    const char *program; /* NULL for the setting `mpirun` */
    /* The first kind that says yes is used. `program` is then mpirun's path, or empty. */
    bool (*is_suitable)(const starter_t *starter, const settings_t *settings);
    /* `variables` comes in with those that must reach the wrappers, and gains the starter's own. */
    void (*add_arguments)(const starter_t *starter, strings_t *command, strings_t *variables);
    /* Optional. Sets *scratch_dir to a directory that it made for one run, to be removed after it.
     */
    void (*prepare_run)(const starter_t *starter, strings_t *variables, path_t *scratch_dir);
    /* Optional. It runs in each wrapper, before the program starts. */
    void (*prepare_wrapper)(int rank);

    /* What the supervisor sends through it: to give the wrappers their next order; to end the job.
     */
    int control_signal, end_signal;
    bool end_signal_is_only_ours; /* nobody sends it to ask for a stop */
    bool hangs_on_unreached_host;
} starter_kind_t;

extern const starter_kind_t srun_starter, hydra_starter, open_mpi_starter;

/* The last kind, if none has that name. */
const starter_kind_t *starter_kind_named(const char *name);

/* Those of --host or --hostfile, if any. */
train_status_t starter_read_hosts(const settings_t *settings, hosts_t *hosts);
/* On TRAIN_ERR_IO, errno says why the starter cannot run. */
train_status_t starter_choose(const settings_t *settings, const launch_spec_t *spec,
                              starter_t *starter);

void starter_command(const starter_t *starter, const settings_t *settings, strings_t *command,
                     strings_t *variables);
/* For the kinds that take "-n N" and "HOSTS_FLAG a:2,b:1". */
void starter_add_ranks_and_hosts(const starter_t *starter, const char *hosts_flag,
                                 strings_t *command);

/* When the starter itself ends a job, its words are the only record of why. Finds the rank that
 * they blame, or returns -1. */
int starter_blamed_rank(const char *messages, bool *called_abort);

/* Asking the scheduler about the allocation that trainrun is inside. No command of a scheduler's is
 * run outside one. */
#define SCHEDULER_COMMAND_TIMEOUT_S 10.0

/* NULL outside an allocation, and in one whose hosts are left for mpirun to find. */
const scheduler_t *allocation_scheduler(void);
/* With a slot for each task that was asked for. */
train_status_t allocation_hosts(const scheduler_t *scheduler, hosts_t *hosts);
/* Infinite if there is no limit, or no allocation. */
double allocation_seconds_left(void);
