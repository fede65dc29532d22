/* A wrapper puts itself, and so its program, in its place on the node. */
#include "placement/core_claims.h"
#include "placement/torch_variables.h"
#include "platform/gpu/vendor.h"
#include "platform/process.h"
#include "site/open_mpi_parameters.h"
#include "site/slurm.h"

#include <sched.h>

static void set_threads(int threads)
{
    setenv("OMP_NUM_THREADS", path_format("%d", threads).text, false);
}

static int own_cpu_count(void)
{
    cpu_set_t own;
    return sched_getaffinity(0, sizeof own, &own) ? INT32_MAX : CPU_COUNT(&own);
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

/* `share` is this rank's in the plan, where the trial's other ranks on the host lie next to it. */
static void take_gpus(const settings_t *settings, const launched_rank_t *place,
                      const node_plan_t *plan, int share)
{
    buffer_auto_t list = {0};
    if (settings->gpu_visibility == GPUS_OF_TRIAL)
        node_plan_list_gpus_in_turn(plan, share - place->local_rank, place->local_size, &list);
    else
        node_plan_list_gpus(plan, share, &list);
    gpu_make_visible(buffer_text(&list));
}

/* Slurm has given a trial of a sweep just enough, and shows them to all its ranks. */
static train_status_t share_out_step_s_gpus(const settings_t *settings,
                                            const launched_rank_t *place, int each)
{
    node_plan_t plan;
    train_status_t status =
        node_plan_make(&(settings_t){.gpus_per_rank = each}, place->local_size, 0, &plan);
    if (status == TRAIN_OK)
        take_gpus(settings, place, &plan, place->local_rank);
    node_plan_free(&plan);
    return status;
}

/* With --gpus-per-task, a task sees only its own. */
static bool has_gpus_from_slurm(const settings_t *settings, const launched_rank_t *place)
{
    buffer_auto_t list = {0};
    int count = slurm_gpu_count("GPUS_PER_TASK");
    return place->is_srun_task && count == settings->gpus_per_rank && gpu_list_own(&list) == count;
}

/* Keeps the CPUs that the rank was given. GPUs still have to be divided among the node's ranks. */
static train_status_t keep_placement(const settings_t *settings, const launched_rank_t *place)
{
    node_plan_t plan;
    settings_t only_gpus = {.gpus_per_rank = settings->gpus_per_rank};
    train_status_t status = node_plan_make(&(settings_t){0}, 1, 0, &plan);
    if (status == TRAIN_OK)
        set_threads(node_plan_threads(&plan, 0));
    node_plan_free(&plan);
    if (status == TRAIN_OK && settings->gpus_per_rank) {
        if ((status = node_plan_make(&only_gpus, place->local_size, getppid(), &plan)) == TRAIN_OK)
            take_gpus(settings, place, &plan, place->local_rank);
        node_plan_free(&plan);
    }
    return status;
}

static void take_share(const settings_t *settings, const launched_rank_t *place,
                       const node_plan_t *plan, int share, pid_t holder)
{
    if (plan->binds && settings->cpus_per_rank && !cores_claim(plan, share, settings->cpus_per_rank)
        && !settings->quiet)
        say("other jobs have taken the free cores of %s, so a rank shares its own with them",
            host_name().text);
    /* Where binding is forbidden, the job still runs; its resources then tell the truth. */
    if (plan->binds)
        hwloc_set_cpubind(plan->topology, plan->shares[share], 0);
    else if (holder)
        hwloc_set_cpubind(plan->topology, hwloc_topology_get_allowed_cpuset(plan->topology), 0);
    set_threads(node_plan_threads(plan, share));
    if (plan->gpu_count)
        take_gpus(settings, place, plan, share);
    /* A rank that spins while it waits would starve the one that it waits for. */
    if (plan->crowded && !mpi_parameter_is_set(NULL, "mpi_yield_when_idle"))
        setenv("OMPI_MCA_mpi_yield_when_idle", "1", false);
}

static train_status_t stay_unplaced(const settings_t *settings, const launched_rank_t *place)
{
    const char *cause = "this launcher does not say which ranks share a host";
    if (settings->cpus_per_rank || settings->gpus_per_rank || settings->bind == BIND_CORES)
        return FAIL(TRAIN_ERR_SETTING, "%s, so give it the cores and GPUs to assign, not trainrun",
                    cause);
    if (place->rank == 0 && !settings->quiet && settings->bind != BIND_NONE)
        say("%s, so they keep the cores and GPUs that it gave them", cause);
    return TRAIN_OK;
}

train_status_t node_plan_apply(const settings_t *given, const launch_spec_t *spec,
                               const launched_rank_t *place, bool supervised)
{
    torch_variables_set(given, spec, place);
    if (place->local_size < 0)
        return stay_unplaced(given, place);
    if (spec->gpus_from_slurm && !slurm_gpu_count("GPUS_PER_TASK"))
        TRY(share_out_step_s_gpus(given, place, spec->gpus_from_slurm));
    settings_t settings = *given;
    if (settings.gpus_per_rank && (spec->gpus_from_slurm || has_gpus_from_slurm(given, place)))
        settings.gpus_per_rank = 0;
    /* Slurm knows which CPUs are this trial's, but has not confined it to them. */
    if (spec->gpus_from_slurm && own_cpu_count() > variable_as_int("SLURM_CPUS_ON_NODE")) {
        set_threads(MAX(variable_as_int("SLURM_CPUS_PER_TASK"), 1));
        return TRAIN_OK;
    }

    pid_t holder = 0;
    bool may_be_placed = !supervised || settings.mpi_arg.count;
    if (may_be_placed && is_placed_already(&settings, place->launcher, &holder))
        return keep_placement(&settings, place);

    /* The trials of a sweep divide the node as if their ranks were all of one job. */
    const rank_slot_t *slot = (size_t)place->rank < spec->slots.count && !spec->gpus_from_slurm
                                  ? &spec->slots.all[place->rank]
                                  : NULL;
    node_plan_t plan;
    train_status_t status =
        node_plan_make(&settings, slot ? slot->count : place->local_size, holder, &plan);
    if (status == TRAIN_OK)
        take_share(&settings, place, &plan, slot ? slot->index : place->local_rank, holder);
    node_plan_free(&plan);
    return status;
}
