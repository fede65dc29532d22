#include "site/launched_rank.h"

#include "platform/process.h"
#include "site/open_mpi_parameters.h"
#include "site/scheduler.h"

/* The first that has given this process a rank counts, since the others may run inside srun. */
static const mpi_launcher_t launchers[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
     "OMPI_COMM_WORLD_LOCAL_SIZE", .means_one_job = true, .refuses_nesting = true,
     .is_slow_to_kill = true, .binds_by_default = mpi_binds_by_default},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", HYDRA_LOCAL_SIZE_VARIABLE, .means_one_job = true},
    /* A batch script has SLURM_PROCID too; only a step has the second variable. */
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", "",
     .shell_variable = "SLURM_PTY_PORT"},
};

bool launched_rank_read(launched_rank_t *launched)
{
    for (const mpi_launcher_t *launcher = launchers; launcher < launchers + COUNT_OF(launchers);
         launcher++) {
        *launched = (launched_rank_t){variable_as_int(launcher->rank_variable),
                                      variable_as_int(launcher->size_variable),
                                      variable_as_int(launcher->local_rank_variable),
                                      variable_as_int(launcher->local_size_variable), launcher};
        if (launched->rank < 0 || launched->size <= launched->rank
            || (launcher->shell_variable && getenv(launcher->shell_variable)))
            continue;
        if (launched->local_size < 0) {
            launched->local_rank = variable_as_int("SLURM_LOCALID");
            launched->local_size = slurm_tasks_on_node(getenv("SLURM_STEP_TASKS_PER_NODE"),
                                                       variable_as_int("SLURM_NODEID"));
        }
        return true;
    }
    return false;
}
