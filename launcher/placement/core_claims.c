#include "placement/core_claims.h"

#include "tools/memory.h"

#include <sys/file.h>

/* The claim is a lock on the CPU's own directory, which every user can open, and which leaves
 * nothing behind. Where there is no such directory, every claim is granted. */
static bool claim(hwloc_const_cpuset_t cpus)
{
    LIST_OF(int) held = {0};
    bool is_free = true;
    for (int cpu = hwloc_bitmap_first(cpus); cpu >= 0 && is_free;
         cpu = hwloc_bitmap_next(cpus, cpu)) {
        int directory =
            open(path_format("/sys/devices/system/cpu/cpu%d", cpu).text, O_RDONLY | O_CLOEXEC);
        ARRAY_NEED(held.all, held.capacity, held.count + 1);
        held.all[held.count++] = directory;
        is_free = flock(directory, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
    }
    for (size_t i = 0; i < held.count && !is_free; i++)
        close(held.all[i]);
    free(held.all);
    return is_free;
}

/* In the smallest part of the machine that has a free one, so that the rank's GPU stays near. */
static int claim_nearest(const node_plan_t *plan, hwloc_const_cpuset_t own,
                         hwloc_cpuset_t const *shares, int count)
{
    for (hwloc_obj_t part = hwloc_get_obj_covering_cpuset(plan->topology, own); part;
         part = part->parent)
        for (int i = 0; i < count; i++)
            if (hwloc_bitmap_isincluded(shares[i], part->cpuset) && claim(shares[i]))
                return i;
    return -1;
}

bool cores_claim(const node_plan_t *plan, int local_rank, int cores_per_rank)
{
    hwloc_cpuset_t own = plan->shares[local_rank];
    if (claim(own))
        return true;
    int count = placement_core_count(plan->topology, plan->allowed) / cores_per_rank;
    AUTO_FREE hwloc_cpuset_t *shares = or_die(memory_zeroed((size_t)count, sizeof(hwloc_cpuset_t)));
    for (int i = 0; i < count; i++)
        shares[i] = or_die(hwloc_bitmap_alloc());
    placement_split_cpus(plan->topology, plan->allowed, count, cores_per_rank, shares);
    int taken = claim_nearest(plan, own, shares, count);
    if (taken >= 0)
        hwloc_bitmap_copy(own, shares[taken]);
    for (int i = 0; i < count; i++)
        hwloc_bitmap_free(shares[i]);
    return taken >= 0;
}
