#include "process/spawn.h"
#include "site/slurm.h"
#include "starters/starter.h"
#include "tools/memory.h"

/* The list is of Slurm's plug-ins, and says nothing of what the MPI speaks. */
static bool offers(const char *type)
{
    buffer_auto_t list = {0};
    command_output((char *[]){"srun", "--mpi=list", NULL}, SCHEDULER_COMMAND_TIMEOUT_S, &list);
    return strstr(buffer_text(&list), path_format("\t%s\n", type).text)
           || strstr(buffer_text(&list), path_format(" %s\n", type).text);
}

static bool site_has_default(void)
{
    const char *type = getenv("SLURM_MPI_TYPE");
    buffer_auto_t config = {0};
    if (!type) {
        command_output((char *[]){"scontrol", "show", "config", NULL}, SCHEDULER_COMMAND_TIMEOUT_S,
                       &config);
        type = strstr(buffer_text(&config), "\nMpiDefault ");
        type = type ? type + strlen("\nMpiDefault ") : "none";
        type += strspn(type, " =");
    }
    return is_alphanumeric(*type) && !text_starts_with(type, "none");
}

static bool user_gives_type(const starter_t *starter)
{
    for (size_t i = 0; i < starter->own_arguments->count; i++)
        if (text_starts_with(starter->own_arguments->all[i], "--mpi="))
            return true;
    return false;
}

static bool is_hydra(const starter_t *starter)
{
    return hydra_starter.is_suitable(starter, NULL) || intel_starter.is_suitable(starter, NULL);
}

/* Slurm's preemption signals mpirun's daemons too, and they then kill a save half-way. */
static bool is_suitable(const starter_t *starter, const settings_t *settings)
{
    if (settings->starter && !text_equals(settings->starter, "auto"))
        return text_equals(settings->starter, "srun");
    return starter->follows_slurm && !settings->mpirun
           && (!*starter->program.text || user_gives_type(starter)
               || (!is_hydra(starter) && offers("pmix")));
}

/* Open MPI speaks PMIx. For any other MPI, the site knows best. */
static train_status_t set_up(starter_t *starter)
{
    if (!starter->follows_slurm)
        return FAIL(TRAIN_ERR_SETTING, "--starter srun needs a Slurm allocation, and no host list");
    if (user_gives_type(starter))
        return TRAIN_OK;
    bool speaks_pmix = !is_hydra(starter) && offers("pmix");
    if ((speaks_pmix && *starter->program.text) || !site_has_default())
        snprintf(starter->mpi_type, sizeof starter->mpi_type, "%s", speaks_pmix ? "pmix" : "pmi2");
    return TRAIN_OK;
}

static void add_hosts(const hosts_t *hosts, strings_t *command)
{
    buffer_auto_t list = {0};
    for (size_t i = 0; i < hosts->count; i++)
        for (int slot = 0; slot < hosts->all[i].slots; slot++)
            buffer_printf(&list, "%s%s", list.size ? "," : "", hosts->all[i].name);
    words_add(command, "--distribution=arbitrary");
    words_add(command, "--nodelist=%s", buffer_text(&list));
}

/* Where Slurm constrains devices, a request by the task would cut the ranks off from each other's.
 * --gpu-bind=none is no cure, since Slurm 22 then does not tell a step which GPUs are its own. */
static void forget_gpus_of_tasks(strings_t *variables)
{
    words_add(variables, "SLURM_GPUS_PER_TASK");
    words_add(variables, "SLURM_GPU_BIND");
}

static bool can_ask_by_node(const starter_t *starter)
{
    const hosts_t *hosts = &starter->hosts;
    int of_job = slurm_gpu_count("GPUS");
    for (size_t i = 0; i < hosts->count; i++)
        if (hosts->all[i].slots != hosts->all->slots)
            return false;
    return !of_job || hosts->all->slots * starter->gpus_from_slurm <= of_job / slurm_node_count(0);
}

/* Steps that overlap would all be given the same GPUs. These take what they need for themselves,
 * on whichever nodes have it free, and leave the memory to be shared. */
static void add_own_gpus(const starter_t *starter, strings_t *command, strings_t *variables)
{
    const char *cpus = slurm_variable("CPUS_PER_TASK", 0);
    words_add(command, "--exact");
    /* Each step would ask for all of these again. */
    words_add(variables, "SLURM_GPUS");
    words_add(variables, "SLURM_GPUS_PER_NODE");
    words_add(variables, "SLURM_NTASKS_PER_NODE");
    forget_gpus_of_tasks(variables);
    if (can_ask_by_node(starter)) {
        int ranks = starter->hosts.all->slots;
        words_add(command, "--nodes=%zu", starter->hosts.count);
        words_add(command, "--ntasks-per-node=%d", ranks);
        words_add(command, "--gpus-per-node=%d", ranks * starter->gpus_from_slurm);
    } else {
        words_add(command, "--nodes=1-%d", MIN(starter->ranks, slurm_node_count(0)));
        words_add(command, "--gpus-per-task=%d", starter->gpus_from_slurm);
    }
    words_add(command, "--cpus-per-task=%s", cpus ? cpus : "1");
    if (!getenv("SLURM_MEM_PER_CPU") && !getenv("SLURM_MEM_PER_GPU"))
        words_add(command, "--mem=0");
}

static void add_tasks(const starter_t *starter, int tasks, strings_t *command)
{
    if (*starter->mpi_type)
        words_add(command, "--mpi=%s", starter->mpi_type);
    words_add(command, "--ntasks=%d", tasks);
    if (slurm_is_in_step() || (starter->shares_nodes && !starter->gpus_from_slurm))
        words_add(command, "--overlap");
    words_add(command, "--quiet");
    words_add(command, "--cpu-bind=none");
    words_add(command, "--kill-on-bad-exit=1");
    words_add(command, "--input=0");
    words_add(command, "--export=ALL");
}

static void add_components(const starter_t *starter, strings_t *command)
{
    for (int component = 0; component < slurm_component_count(); component++) {
        if (component) {
            starter_add_wrapper(starter, command);
            words_add(command, ":");
        }
        words_add(command, "--het-group=%d", component);
        add_tasks(starter, slurm_task_count(component), command);
    }
}

static void add_arguments(const starter_t *starter, strings_t *command, strings_t *variables)
{
    if (starter->shows_trial_s_gpus)
        forget_gpus_of_tasks(variables);
    if (starter->spans_components) {
        add_components(starter, command);
        return;
    }
    add_tasks(starter, starter->ranks, command);
    if (starter->gpus_from_slurm)
        add_own_gpus(starter, command, variables);
    else if (starter->hosts.count)
        add_hosts(&starter->hosts, command);
    else if (starter->ranks < slurm_node_count(0))
        words_add(command, "--nodes=%d", starter->ranks);
    if (starter->ranks > slurm_task_count(0) || starter->spares.capacity)
        words_add(command, "--overcommit");
}

/* srun sends the control signal to every process of a rank. The program inherits this; the wrapper
 * still gets the signal, since it blocks it. */
static void prepare_wrapper(int rank)
{
    (void)rank;
    signal(SIGUSR2, SIG_IGN);
}

const starter_kind_t srun_starter = {"srun",
                                     "srun",
                                     is_suitable,
                                     set_up,
                                     add_arguments,
                                     .prepare_wrapper = prepare_wrapper,
                                     .control_signal = SIGUSR2,
                                     .end_signal = SIGTERM};
