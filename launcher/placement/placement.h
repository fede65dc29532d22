/* Which cores and GPUs each rank of a node gets: pure functions of a topology. */
#pragma once

#include "platform/gpu/vendor.h"

#include <hwloc.h>

/* Cores, not hardware threads, that have a CPU in `cpus`. */
int placement_core_count(hwloc_topology_t topology, hwloc_const_cpuset_t cpus);

/* Splits `allowed` among the ranks, along NUMA nodes and caches, and sets each of `shares`. With
 * `cores_per_rank` at 0 they get all there is; more ranks than cores then share them all. */
train_status_t placement_split_cpus(hwloc_topology_t topology, hwloc_const_cpuset_t allowed,
                                    int ranks, int cores_per_rank, hwloc_cpuset_t *shares);

typedef struct gpu {
    char name[64];         /* as its vendor's variable would have it */
    hwloc_cpuset_t nearby; /* NULL if that is not known */
    int rank;              /* whose it is, or -1 */
} gpu_t;

/* Gives each rank `gpus_per_rank` of them, nearest first. */
train_status_t placement_assign_gpus(gpu_t *gpus, int gpu_count, hwloc_cpuset_t const *shares,
                                     int ranks, int gpus_per_rank);

/* The GPUs that this process may hand out: those in `visible` (the value of their vendor's
 * variable), or else all. The topology must hold PCI devices; `nearby` points into it. Returns how
 * many there are. */
int gpus_find(hwloc_topology_t topology, const char *visible, gpu_t gpus[MAX_GPUS]);
