#include "placement/node_plan.h"

#include "platform/gpu/vendor.h"
#include "platform/process.h"
#include "site/open_mpi_parameters.h"
#include "tools/memory.h"

#include <sched.h>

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
    hwloc_cpuset_t allowed = or_die(hwloc_bitmap_alloc_full());
    hwloc_get_proc_cpubind(plan->topology, holder ? holder : getpid(), allowed,
                           HWLOC_CPUBIND_THREAD);
    hwloc_bitmap_and(allowed, allowed, hwloc_topology_get_allowed_cpuset(plan->topology));
    plan->crowded = plan->ranks > placement_core_count(plan->topology, allowed);
    plan->shares = or_die(memory_zeroed((size_t)plan->ranks, sizeof(hwloc_cpuset_t)));
    for (int rank = 0; rank < plan->ranks; rank++)
        plan->shares[rank] = or_die(hwloc_bitmap_alloc());
    train_status_t status = placement_split_cpus(plan->topology, allowed, plan->ranks,
                                                 settings->cpus_per_rank, plan->shares);
    hwloc_bitmap_free(allowed);
    return status;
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
    plan->gpu_count = gpus_find(plan->topology, getenv(gpu_vendor()->visible_variable), plan->gpus);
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
static bool is_placed_already(const settings_t *settings, const mpi_launcher_t *launcher,
                              pid_t *holder)
{
    cpu_set_t own, parents;
    int allocated = variable_as_int("SLURM_CPUS_ON_NODE");
    if (sched_getaffinity(0, sizeof own, &own)
        || sched_getaffinity(getppid(), sizeof parents, &parents) || CPU_EQUAL(&own, &parents)
        || (allocated >= 0 && CPU_COUNT(&own) >= allocated))
        return false;
    if (!launcher->binds_by_default
        || (!launcher->binds_by_default() && !settings->cpus_per_rank && !settings->bind))
        return true;
    *holder = getppid();
    return false;
}

static void set_gpu_variables(const node_plan_t *plan, int local_rank)
{
    buffer_auto_t list = {0};
    append_gpus(plan, local_rank, &list);
    const gpu_vendor_t *vendor = gpu_vendor();
    /* The indexes are in this order; the vendor's own default differs where models are mixed. */
    if (!getenv(vendor->visible_variable))
        setenv(vendor->bus_order[0], vendor->bus_order[1], true);
    setenv(vendor->visible_variable, buffer_text(&list), true);
}

/* Keeps the CPUs that the rank was given. GPUs still have to be divided among the node's ranks. */
static train_status_t keep_placement(const settings_t *settings, const launched_rank_t *place)
{
    node_plan_t plan;
    settings_t only_gpus = {.gpus_per_rank = settings->gpus_per_rank};
    train_status_t status = node_plan_make(&(settings_t){0}, 1, 0, &plan);
    if (status == TRAIN_OK)
        set_number("OMP_NUM_THREADS", thread_count(&plan, 0), false);
    node_plan_free(&plan);
    if (status == TRAIN_OK && settings->gpus_per_rank) {
        if ((status = node_plan_make(&only_gpus, place->local_size, getppid(), &plan)) == TRAIN_OK)
            set_gpu_variables(&plan, place->local_rank);
        node_plan_free(&plan);
    }
    return status;
}

train_status_t node_plan_apply(const settings_t *settings, const launch_spec_t *spec,
                               const launched_rank_t *place, bool supervised)
{
    set_number("RANK", place->rank, true);
    set_number("WORLD_SIZE", place->size, true);
    set_number("LOCAL_RANK", place->local_rank, true);
    set_number("LOCAL_WORLD_SIZE", place->local_size, true);

    pid_t holder = 0;
    bool may_be_placed = !supervised || settings->mpi_arg.count;
    if (may_be_placed && is_placed_already(settings, place->launcher, &holder))
        return keep_placement(settings, place);

    /* The trials of a sweep divide the node as if their ranks were all of one job. */
    const rank_slot_t *slot =
        (size_t)place->rank < spec->slots.count ? &spec->slots.all[place->rank] : NULL;
    int share = slot ? slot->index : place->local_rank;
    node_plan_t plan;
    train_status_t status =
        node_plan_make(settings, slot ? slot->count : place->local_size, holder, &plan);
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
