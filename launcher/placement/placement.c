#include "placement/placement.h"

#include "tools/memory.h"

static int core_depth(hwloc_topology_t topology)
{
    return hwloc_get_type_or_below_depth(topology, HWLOC_OBJ_CORE);
}

static int cores_below(hwloc_obj_t object, hwloc_const_cpuset_t cpus, int depth)
{
    if (!hwloc_bitmap_intersects(object->cpuset, cpus))
        return 0;
    if (object->depth >= depth)
        return 1;
    int count = 0;
    for (unsigned i = 0; i < object->arity; i++)
        count += cores_below(object->children[i], cpus, depth);
    return count;
}

int placement_core_count(hwloc_topology_t topology, hwloc_const_cpuset_t cpus)
{
    return cores_below(hwloc_get_root_obj(topology), cpus, core_depth(topology));
}

typedef struct split {
    hwloc_const_cpuset_t allowed;
    int depth;
    int least_cores; /* that every rank must get */
    bool exact;      /* and no more than that */
} split_t;

/* Hands out cores in order. *dealt counts them, out of `cores` for `ranks`. */
static void deal_cores(const split_t *split, hwloc_obj_t object, int cores, int ranks,
                       hwloc_cpuset_t *shares, int *dealt)
{
    if (!hwloc_bitmap_intersects(object->cpuset, split->allowed))
        return;
    if (object->depth < split->depth) {
        for (unsigned i = 0; i < object->arity; i++)
            deal_cores(split, object->children[i], cores, ranks, shares, dealt);
        return;
    }
    int rank = split->exact ? *dealt / split->least_cores : (int)((int64_t)*dealt * ranks / cores);
    ++*dealt;
    if (rank < ranks) {
        hwloc_bitmap_or(shares[rank], shares[rank], object->cpuset);
        hwloc_bitmap_and(shares[rank], shares[rank], split->allowed);
    }
}

/* Gives each rank in turn to the child where it would have the most cores. False if a rank would
 * get fewer than its due, or if a child would go unused although ranks take all there is. */
static bool apportion(const split_t *split, hwloc_obj_t object, int ranks, int *counts)
{
    AUTO_FREE int *cores = or_die(memory_zeroed(object->arity, sizeof *cores));
    for (unsigned i = 0; i < object->arity; i++)
        cores[i] = cores_below(object->children[i], split->allowed, split->depth);
    bool fits = true;
    for (int rank = 0; rank < ranks; rank++) {
        unsigned best = 0;
        for (unsigned i = 1; i < object->arity; i++)
            if (cores[i] * (counts[best] + 1) > cores[best] * (counts[i] + 1))
                best = i;
        fits = fits && cores[best] / ++counts[best] >= split->least_cores;
    }
    for (unsigned i = 0; i < object->arity; i++)
        fits = fits && (split->exact || counts[i] || !cores[i]);
    return fits;
}

static void split_below(const split_t *split, hwloc_obj_t object, int ranks, hwloc_cpuset_t *shares)
{
    if (!ranks)
        return;
    AUTO_FREE int *counts = or_die(memory_zeroed(object->arity, sizeof *counts));
    if (object->depth < split->depth && apportion(split, object, ranks, counts)) {
        for (unsigned i = 0; i < object->arity; shares += counts[i++])
            split_below(split, object->children[i], counts[i], shares);
    } else {
        int dealt = 0, cores = cores_below(object, split->allowed, split->depth);
        deal_cores(split, object, cores, ranks, shares, &dealt);
    }
}

train_status_t placement_split_cpus(hwloc_topology_t topology, hwloc_const_cpuset_t allowed,
                                    int ranks, int cores_per_rank, hwloc_cpuset_t *shares)
{
    int cores = placement_core_count(topology, allowed);
    if ((int64_t)cores_per_rank * ranks > cores)
        return FAIL(TRAIN_ERR_SETTING,
                    "--cpus-per-rank %d: %d rank%s cannot have that many of the %d allowed cores",
                    cores_per_rank, ranks, ranks == 1 ? "" : "s", cores);
    for (int rank = 0; rank < ranks; rank++) {
        hwloc_bitmap_zero(shares[rank]);
        if (ranks > cores)
            hwloc_bitmap_copy(shares[rank], allowed);
    }
    /* Ranks in lock-step run at the pace of the one with the fewest cores, so that number is kept
     * as high as it can be, even where a rank must then span two caches. */
    split_t split = {allowed, core_depth(topology), cores_per_rank ? cores_per_rank : cores / ranks,
                     cores_per_rank > 0};
    if (ranks <= cores)
        split_below(&split, hwloc_get_root_obj(topology), ranks, shares);
    return TRAIN_OK;
}

typedef enum nearness {
    COVERS_THE_RANK,
    TOUCHES_THE_RANK,
    ANYWHERE,
} nearness_t;

static bool is_near(const gpu_t *gpu, hwloc_const_cpuset_t share, nearness_t nearness)
{
    if (nearness == ANYWHERE || !gpu->nearby)
        return nearness == ANYWHERE;
    return nearness == COVERS_THE_RANK ? hwloc_bitmap_isincluded(share, gpu->nearby)
                                       : hwloc_bitmap_intersects(share, gpu->nearby);
}

train_status_t placement_assign_gpus(gpu_t *gpus, int gpu_count, hwloc_cpuset_t const *shares,
                                     int ranks, int gpus_per_rank)
{
    if ((int64_t)gpus_per_rank * ranks > gpu_count)
        return FAIL(TRAIN_ERR_SETTING,
                    "--gpus-per-rank %d: %d rank%s cannot have that many of the %d visible GPUs",
                    gpus_per_rank, ranks, ranks == 1 ? "" : "s", gpu_count);
    for (int i = 0; i < gpu_count; i++)
        gpus[i].rank = -1;
    /* In rounds, so that no rank takes a far GPU while that is still another's near one. */
    for (nearness_t nearness = COVERS_THE_RANK; nearness <= ANYWHERE; nearness++) {
        for (int rank = 0; rank < ranks; rank++) {
            int owned = 0;
            for (int i = 0; i < gpu_count; i++)
                owned += gpus[i].rank == rank;
            for (int i = 0; i < gpu_count && owned < gpus_per_rank; i++) {
                if (gpus[i].rank < 0 && is_near(&gpus[i], shares[rank], nearness)) {
                    gpus[i].rank = rank;
                    owned++;
                }
            }
        }
    }
    return TRAIN_OK;
}
