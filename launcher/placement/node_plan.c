#include "placement/node_plan.h"

#include "base/file.h"
#include "base/json.h"
#include "base/number/number.h"
#include "base/text.h"
#include "tools/memory.h"

#include <sched.h>
#include <unistd.h>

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

static train_status_t split_cpus(const json_t *settings, pid_t holder, node_plan_t *plan)
{
    hwloc_cpuset_t allowed = or_die(hwloc_bitmap_alloc_full());
    hwloc_get_proc_cpubind(plan->topology, holder ? holder : getpid(), allowed,
                           HWLOC_CPUBIND_THREAD);
    hwloc_bitmap_and(allowed, allowed, hwloc_topology_get_allowed_cpuset(plan->topology));
    plan->crowded = plan->ranks > placement_core_count(plan->topology, allowed);
    plan->shares = or_die(memory_zeroed((size_t)plan->ranks, sizeof(hwloc_cpuset_t)));
    for (int rank = 0; rank < plan->ranks; rank++)
        plan->shares[rank] = or_die(hwloc_bitmap_alloc());
    train_status_t status =
        placement_split_cpus(plan->topology, allowed, plan->ranks,
                             (int)json_get_int(settings, "cpus_per_rank", 0), plan->shares);
    hwloc_bitmap_free(allowed);
    return status;
}

train_status_t node_plan_make(const json_t *settings, int ranks, pid_t holder, node_plan_t *plan)
{
    int gpus_per_rank = (int)json_get_int(settings, "gpus_per_rank", 0);
    *plan = (node_plan_t){.ranks = ranks,
                          .binds = !text_equals(json_get_text(settings, "bind", NULL), "none")};
    TRY(load_topology(&plan->topology, gpus_per_rank > 0));
    TRY(split_cpus(settings, holder, plan));
    if (!gpus_per_rank)
        return TRAIN_OK;
    plan->gpu_count = gpus_find(plan->topology, getenv("CUDA_VISIBLE_DEVICES"), plan->gpus);
    return placement_assign_gpus(plan->gpus, plan->gpu_count, plan->shares, ranks, gpus_per_rank);
}

void node_plan_free(node_plan_t *plan)
{
    for (int rank = 0; plan->shares && rank < plan->ranks; rank++)
        hwloc_bitmap_free(plan->shares[rank]);
    free(plan->shares);
    if (plan->topology)
        hwloc_topology_destroy(plan->topology);
}

static void append_gpus(const node_plan_t *plan, int local_rank, buffer_t *out)
{
    for (int i = 0, count = 0; i < plan->gpu_count; i++)
        if (plan->gpus[i].rank == local_rank)
            buffer_printf(out, "%s%s", count++ ? "," : "", plan->gpus[i].name);
}

static int thread_count(const node_plan_t *plan, int local_rank)
{
    return plan->crowded ? 1 : placement_core_count(plan->topology, plan->shares[local_rank]);
}

void node_plan_describe(const node_plan_t *plan, int local_rank, buffer_t *out)
{
    path_t cpus;
    int threads = thread_count(plan, local_rank);
    hwloc_bitmap_list_snprintf(cpus.text, sizeof cpus.text, plan->shares[local_rank]);
    buffer_printf(out, "%s%s, %d thread%s", plan->binds ? "CPUs " : "unbound",
                  plan->binds ? cpus.text : "", threads, threads == 1 ? "" : "s");
    if (plan->gpu_count)
        buffer_append_text(out, ", GPUs ");
    append_gpus(plan, local_rank, out);
}

static void set_number(const char *name, int value, bool overwrite)
{
    setenv(name, path_format("%d", value).text, overwrite);
}

/* Has another starter given this rank CPUs of its own, on purpose? If it bound the rank only by
 * its default, *holder becomes the process that has the whole of the job's CPUs. */
static bool is_placed_already(const json_t *settings, pid_t *holder)
{
    cpu_set_t own, parents;
    int64_t allocated;
    const char *slurm_cpus = getenv("SLURM_CPUS_ON_NODE");
    if (sched_getaffinity(0, sizeof own, &own)
        || sched_getaffinity(getppid(), sizeof parents, &parents) || CPU_EQUAL(&own, &parents)
        || (slurm_cpus && text_to_int(slurm_cpus, &allocated) && CPU_COUNT(&own) >= allocated))
        return false;
    if (!getenv("OMPI_COMM_WORLD_RANK"))
        return true;
    bool by_default = getenv("OMPI_MCA_orte_bound_at_launch")
                      && !mpi_parameter_is_set(NULL, "hwloc_base_binding_policy")
                      && !mpi_parameter_is_set(NULL, "rmaps_base_mapping_policy")
                      && !getenv("OMPI_MCA_orte_rankfile")
                      && !getenv("OMPI_MCA_hwloc_base_cpu_list")
                      && !getenv("OMPI_MCA_hwloc_base_cpu_set");
    if (!by_default && !json_object_get(settings, "cpus_per_rank")
        && !json_object_get(settings, "bind"))
        return true;
    *holder = getppid();
    return false;
}

static void set_gpu_variables(const node_plan_t *plan, int local_rank)
{
    buffer_t list = {0};
    append_gpus(plan, local_rank, &list);
    /* The indexes are in this order; CUDA's own default differs where models are mixed. */
    if (!getenv("CUDA_VISIBLE_DEVICES"))
        setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", true);
    setenv("CUDA_VISIBLE_DEVICES", buffer_text(&list), true);
    buffer_free(&list);
}

/* Keeps the CPUs that the rank was given. GPUs still have to be divided among the node's ranks. */
static train_status_t keep_placement(const json_t *settings, const launched_rank_t *place)
{
    node_plan_t plan;
    json_t *own = json_object();
    train_status_t status = node_plan_make(own, 1, 0, &plan);
    if (status == TRAIN_OK)
        set_number("OMP_NUM_THREADS", thread_count(&plan, 0), false);
    node_plan_free(&plan);
    json_object_set(own, "gpus_per_rank", json_object_get(settings, "gpus_per_rank"));
    if (status == TRAIN_OK && json_object_size(own)) {
        if ((status = node_plan_make(own, place->local_size, getppid(), &plan)) == TRAIN_OK)
            set_gpu_variables(&plan, place->local_rank);
        node_plan_free(&plan);
    }
    json_decref(own);
    return status;
}

train_status_t node_plan_apply(const json_t *settings, const launched_rank_t *place,
                               bool supervised)
{
    set_number("RANK", place->rank, true);
    set_number("WORLD_SIZE", place->size, true);
    set_number("LOCAL_RANK", place->local_rank, true);
    set_number("LOCAL_WORLD_SIZE", place->local_size, true);

    pid_t holder = 0;
    bool may_be_placed = !supervised || json_object_get(settings, "mpi_arg");
    if (may_be_placed && is_placed_already(settings, &holder))
        return keep_placement(settings, place);

    /* The trials of a sweep divide the node as if their ranks were all of one job. */
    const json_t *slot = json_array_get(json_object_get(settings, "slots"), (size_t)place->rank);
    int share = (int)json_get_int(slot, "index", place->local_rank);
    node_plan_t plan;
    train_status_t status = node_plan_make(
        settings, (int)json_get_int(slot, "count", place->local_size), holder, &plan);
    if (status == TRAIN_OK) {
        /* Where binding is forbidden, the job still runs; its resources then tell the truth. */
        if (plan.binds)
            hwloc_set_cpubind(plan.topology, plan.shares[share], 0);
        else if (holder)
            hwloc_set_cpubind(plan.topology, hwloc_topology_get_allowed_cpuset(plan.topology), 0);
        set_number("OMP_NUM_THREADS", thread_count(&plan, share), false);
        if (plan.gpu_count)
            set_gpu_variables(&plan, share);
        /* A rank that spins while it waits would starve the one that it waits for. */
        if (plan.crowded && !mpi_parameter_is_set(NULL, "mpi_yield_when_idle"))
            setenv("OMPI_MCA_mpi_yield_when_idle", "1", false);
    }
    node_plan_free(&plan);
    return status;
}
