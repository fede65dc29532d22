/* The command that starts the wrappers: Open MPI's mpirun, MPICH's mpiexec, or srun. */
#pragma once

#include "base/file.h"
#include "placement/hosts.h"

#include <jansson.h>
#include <signal.h>

/* Set for the wrappers when the starter is Hydra, which is MPICH's mpiexec. */
#define HYDRA_VARIABLE "TRAINRUN_UNDER_HYDRA"

typedef struct starter {
    bool is_srun, is_hydra;
    path_t program;
    int ranks;
    hosts_t hosts; /* none if the scheduler, or this host alone, decides */
    bool on_this_host;
} starter_t;

/* What the supervisor sends through the starter to call the wrappers, and to end the job. Hydra
 * would die of SIGUSR2, and only passes SIGTERM on. */
static inline int starter_call_signal(bool is_hydra)
{
    return is_hydra ? SIGQUIT : SIGUSR2;
}

static inline int starter_end_signal(bool is_hydra)
{
    return is_hydra ? SIGINT : SIGTERM;
}

/* Those of --host or --hostfile, if any. */
train_status_t starter_read_hosts(const json_t *settings, hosts_t *hosts);

/* On TRAIN_ERR_IO, errno says why the starter cannot run. */
train_status_t starter_choose(const json_t *settings, starter_t *starter);
void starter_free(starter_t *starter);

/* `variables` comes in with those that must reach the wrappers, and gains the starter's own. */
void starter_command(const starter_t *starter, const json_t *settings, strings_t *command,
                     strings_t *variables);

/* When the starter itself ends a job, its words are the only record of why. Finds the rank that
 * they blame, or returns -1. */
int starter_blamed_rank(const char *messages, bool *called_abort);
