#include "placement/node_plan.h"

#include "platform/cgroup.h"
#include "platform/gpu/vendor.h"
#include "tools/memory.h"

static train_status_t load_topology(hwloc_topology_t *topology, bool with_devices)
{
    if (hwloc_topology_init(topology) != 0)
        return FAIL_MEMORY();
    hwloc_topology_set_components(*topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    if (with_devices)
        hwloc_topology_set_type_filter(*topology, HWLOC_OBJ_PCI_DEVICE, HWLOC_TYPE_FILTER_KEEP_ALL);
    if (hwloc_topology_load(*topology) != 0)
        return FAIL(TRAIN_ERR_IO, "hwloc cannot read this machine's topology");
    return TRAIN_OK;
}

static train_status_t split_cpus(const settings_t *settings, pid_t holder, node_plan_t *plan)
{
    hwloc_cpuset_t allowed = plan->allowed = or_die(hwloc_bitmap_alloc_full());
    hwloc_get_proc_cpubind(plan->topology, holder ? holder : getpid(), allowed,
                           HWLOC_CPUBIND_THREAD);
    hwloc_bitmap_and(allowed, allowed, hwloc_topology_get_allowed_cpuset(plan->topology));
    plan->cores =
        (int)fmin(placement_core_count(plan->topology, allowed), fmax(cgroup_cpu_quota(""), 1));
    plan->crowded = plan->ranks > plan->cores;
    plan->shares = or_die(memory_zeroed((size_t)plan->ranks, sizeof(hwloc_cpuset_t)));
    for (int rank = 0; rank < plan->ranks; rank++)
        plan->shares[rank] = or_die(hwloc_bitmap_alloc());
    return placement_split_cpus(plan->topology, allowed, plan->ranks, settings->cpus_per_rank,
                                plan->shares);
}

train_status_t node_plan_make(const settings_t *settings, int ranks, pid_t holder,
                              node_plan_t *plan)
{
    int gpus_per_rank = settings->gpus_per_rank;
    *plan = (node_plan_t){.ranks = ranks, .binds = settings->bind != BIND_NONE};
    TRY(load_topology(&plan->topology, gpus_per_rank > 0));
    TRY(split_cpus(settings, holder, plan));
    if (!gpus_per_rank)
        return TRAIN_OK;
    buffer_auto_t visible = {0};
    plan->gpu_count = gpus_find(plan->topology, gpu_visible_list(&visible), plan->gpus);
    return placement_assign_gpus(plan->gpus, plan->gpu_count, plan->shares, ranks, gpus_per_rank);
}

void node_plan_free(node_plan_t *plan)
{
    for (int rank = 0; plan->shares && rank < plan->ranks; rank++)
        hwloc_bitmap_free(plan->shares[rank]);
    free(plan->shares);
    hwloc_bitmap_free(plan->allowed);
    if (plan->topology)
        hwloc_topology_destroy(plan->topology);
}

void node_plan_list_gpus(const node_plan_t *plan, int local_rank, buffer_t *out)
{
    for (int i = 0, count = 0; i < plan->gpu_count; i++)
        if (plan->gpus[i].rank == local_rank)
            buffer_printf(out, "%s%s", count++ ? "," : "", plan->gpus[i].name);
}

void node_plan_list_gpus_in_turn(const node_plan_t *plan, int first, int count, buffer_t *out)
{
    for (int turn = 0; turn < plan->gpu_count; turn++)
        for (int rank = first; rank < first + count; rank++)
            for (int i = 0, own = 0; i < plan->gpu_count; i++)
                if (plan->gpus[i].rank == rank && own++ == turn)
                    buffer_printf(out, "%s%s", out->size ? "," : "", plan->gpus[i].name);
}

int node_plan_threads(const node_plan_t *plan, int local_rank)
{
    int cores = placement_core_count(plan->topology, plan->shares[local_rank]);
    /* Threads beyond a quota would use it up early in each period, and then all stand still. */
    bool has_quota = plan->cores < placement_core_count(plan->topology, plan->allowed);
    return plan->crowded ? 1 : has_quota ? MIN(cores, plan->cores / plan->ranks) : cores;
}

void node_plan_describe(const node_plan_t *plan, int local_rank, buffer_t *out)
{
    path_t cpus;
    int threads = node_plan_threads(plan, local_rank);
    hwloc_bitmap_list_snprintf(cpus.text, sizeof cpus.text, plan->shares[local_rank]);
    buffer_printf(out, "%s%s, %d thread%s", plan->binds ? "CPUs " : "unbound",
                  plan->binds ? cpus.text : "", threads, threads == 1 ? "" : "s");
    if (plan->gpu_count)
        buffer_append_text(out, ", GPUs ");
    node_plan_list_gpus(plan, local_rank, out);
}
