#include "site/launched_rank.h"

#include "platform/process.h"
#include "site/open_mpi_parameters.h"
#include "site/slurm.h"

/* The first that has given this process a rank counts, since the others may run inside srun. */
static const mpi_launcher_t launchers[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
     "OMPI_COMM_WORLD_LOCAL_SIZE", .means_one_job = true, .refuses_nesting = true,
     .is_slow_to_kill = true, .binds_by_default = mpi_binds_by_default},
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_RANK",
     "MV2_COMM_WORLD_LOCAL_SIZE", .means_one_job = true},
    {"JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE", "JSM_NAMESPACE_LOCAL_RANK",
     "JSM_NAMESPACE_LOCAL_SIZE", .means_one_job = false},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", HYDRA_LOCAL_SIZE_VARIABLE, .needs_local_rank = true,
     .means_one_job = true},
    {"PALS_RANKID", "PMI_SIZE", "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE", .needs_local_rank = true,
     .means_one_job = true},
    {"PMI_RANK", "PMI_SIZE", "PMI_LOCAL_RANK", "PMI_LOCAL_SIZE", .may_be_srun = true,
     .means_one_job = true},
    /* A batch script has SLURM_PROCID too; only a step has the second variable. */
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "", "", .may_be_srun = true},
};

/* A launcher whose own daemons are srun's tasks leaves their variables to all its ranks. */
static void take_place_from_slurm(launched_rank_t *launched)
{
    if (variable_as_int("SLURM_PROCID") != launched->rank
        || variable_as_int("SLURM_STEP_NUM_TASKS") != launched->size)
        return;
    launched->local_rank = variable_as_int("SLURM_LOCALID");
    launched->local_size =
        slurm_tasks_on_node(getenv("SLURM_STEP_TASKS_PER_NODE"), variable_as_int("SLURM_NODEID"));
    launched->is_srun_task = true;
}

static bool has_local_place(const launched_rank_t *launched)
{
    return launched->local_rank >= 0 && launched->local_rank < launched->local_size;
}

bool launched_rank_read(launched_rank_t *launched)
{
    for (const mpi_launcher_t *launcher = launchers; launcher < launchers + COUNT_OF(launchers);
         launcher++) {
        *launched = (launched_rank_t){
            variable_as_int(launcher->rank_variable), variable_as_int(launcher->size_variable),
            variable_as_int(launcher->local_rank_variable),
            variable_as_int(launcher->local_size_variable), .launcher = launcher};
        if (launched->rank < 0 || launched->size <= launched->rank
            || (launcher->needs_local_rank && !has_local_place(launched))
            || (launcher->may_be_srun && slurm_is_in_shell()))
            continue;
        if (!has_local_place(launched))
            take_place_from_slurm(launched);
        if (!has_local_place(launched)) {
            launched->local_rank = launched->size == 1 ? 0 : -1;
            launched->local_size = launched->size == 1 ? 1 : -1;
        }
        return true;
    }
    return false;
}

const char *launched_rank_stray_variable(void)
{
    static const char *const names[] = {"PALS_RANKID", "JSM_NAMESPACE_RANK", "PMI_RANK",
                                        "PMIX_RANK"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (variable_as_int(names[i]) >= 0 && !slurm_is_in_shell())
            return names[i];
    return NULL;
}

/* Not from WORLD_SIZE, which trainrun sets too. */
int torchrun_size(void)
{
    return getenv("TORCHELASTIC_RUN_ID") ? MAX(variable_as_int("ROLE_WORLD_SIZE"), 0) : 0;
}

train_status_t torchrun_refuse(void)
{
    launched_rank_t launched;
    int size = torchrun_size();
    if (size <= 1 || (launched_rank_read(&launched) && launched.size == size))
        return TRAIN_OK;
    return FAIL(TRAIN_ERR_MPI,
                "torchrun has started %d processes, and each would be a trial of its own, with all "
                "the data. Use trainrun in its place, which sets the same variables: trainrun -n "
                "%d PROGRAM",
                size, size);
}
