/* What Slurm's variables say of the job. A heterogeneous one has several components, from 0. */
#pragma once

#include "base/base.h"

/* For a program whose MPI cannot talk to the srun that has started it. */
#define SRUN_REMEDY(type) \
    "Give srun --mpi=" type ", or leave srun out and let trainrun start the ranks"
#define SRUN_LACKS_PMIX \
    "srun has started this rank without PMIx, which Open MPI needs. " SRUN_REMEDY("pmix")

/* The value of SLURM_<name> for a component, or NULL. */
const char *slurm_variable(const char *name, int component);
int slurm_component_count(void);
int slurm_node_count(int component);
/* As srun counts them: the tasks that were asked for, else one on each node. */
int slurm_task_count(int component);
/* The number in SLURM_<name>, which may be such as "2" or "a100:2"; 0 if there is none. */
int slurm_gpu_count(const char *name);

/* The job as squeue and scontrol know it. To them, the id of an array's last task is the array. */
path_t slurm_job_name(void);

/* This process runs below a task of an srun, and so a further srun needs --overlap. */
bool slurm_is_in_step(void);
/* It was started from the shell of salloc or of srun --pty, and has a task's variables. */
bool slurm_is_in_shell(void);

/* From a list of each node's tasks, such as "2(x3),1", which may be NULL. Both give -1 if it does
 * not say. The second finds the node whose first task that is, where nodes fill in order. */
int slurm_tasks_on_node(const char *counts, int index);
int slurm_node_starting_with(const char *counts, int task);

/* Reads Slurm's [days-][hours:]minutes:seconds. Infinite for anything else. */
double slurm_parse_time(const char *text);
