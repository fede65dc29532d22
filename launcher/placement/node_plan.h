/* The placement of a node's ranks on this machine, and putting it into effect. */
#pragma once

#include "config/launch_spec.h"
#include "placement/placement.h"
#include "site/launched_rank.h"

typedef struct node_plan {
    hwloc_topology_t topology;
    int ranks;
    hwloc_cpuset_t allowed, *shares;
    int cores; /* that the job can keep busy, which a quota may make fewer than the allowed ones */
    bool binds, crowded; /* more ranks than cores */
    gpu_t gpus[MAX_GPUS];
    int gpu_count;
} node_plan_t;

/* Within the CPUs that process `holder` (0 for this one) may use. */
train_status_t node_plan_make(const settings_t *settings, int ranks, pid_t holder,
                              node_plan_t *plan);
void node_plan_free(node_plan_t *plan);

int node_plan_threads(const node_plan_t *plan, int local_rank);
/* "0,1". */
void node_plan_list_gpus(const node_plan_t *plan, int local_rank, buffer_t *out);
/* Those of `count` ranks from `first` on: each one's first, then each one's second, and so on. */
void node_plan_list_gpus_in_turn(const node_plan_t *plan, int first, int count, buffer_t *out);
/* "CPUs 0-3, 4 threads, GPUs 1". */
void node_plan_describe(const node_plan_t *plan, int local_rank, buffer_t *out);

/* own_place.c. Binds this process, and sets the variables that its program inherits. */
train_status_t node_plan_apply(const settings_t *settings, const launch_spec_t *spec,
                               const launched_rank_t *place, bool supervised);
