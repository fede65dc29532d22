#include "starters/starter.h"

#include "base/json.h"
#include "base/number/number.h"
#include "base/text.h"
#include "process/spawn.h"
#include "protocol/launch_variables.h"
#include "site/open_mpi_parameters.h"
#include "starters/slurm.h"
#include "tools/memory.h"

#include <errno.h>
#include <unistd.h>

train_status_t starter_read_hosts(const json_t *settings, hosts_t *hosts)
{
    const char *list = json_get_text(settings, "host", NULL);
    const char *file = json_get_text(settings, "hostfile", NULL);
    if (list && file)
        return FAIL(TRAIN_ERR_SETTING, "give --host or --hostfile, not both");
    if (list)
        return hosts_parse_list(hosts, list);
    return file && hosts_load_file(hosts, file) != TRAIN_OK ? TRAIN_ERR_SETTING : TRAIN_OK;
}

/* mpirun also takes hosts from these schedulers, and from arguments that we do not interpret. */
static bool is_on_this_host(const starter_t *starter, const json_t *settings)
{
    if (json_object_get(settings, "mpi_arg"))
        return false;
    if (starter->hosts.count)
        return starter->hosts.count == 1 && host_is_this_one(&starter->hosts.all[0]);
    return !slurm_in_allocation() && !getenv("PBS_NODEFILE") && !getenv("LSB_JOBID")
           && !getenv("PE_HOSTFILE") && !mpi_parameter_is_set(NULL, "orte_default_hostfile");
}

train_status_t starter_choose(const json_t *settings, starter_t *starter)
{
    *starter = (starter_t){0};
    TRY(starter_read_hosts(settings, &starter->hosts));
    bool by_slurm = slurm_in_allocation()
                    && (!starter->hosts.count || json_get_bool(settings, "hosts_from_slurm"));
    int slots = by_slurm ? slurm_task_count() : MAX(starter->hosts.slots, 1);
    starter->ranks = (int)json_get_int(settings, "ranks", slots);
    hosts_fit(&starter->hosts, starter->ranks);
    starter->on_this_host = is_on_this_host(starter, settings);

    train_status_t found =
        program_find(json_get_text(settings, "mpirun", DEFAULT_MPIRUN), &starter->program);
    int why_not = errno;
    bool is_hydra = found == TRAIN_OK
                    && strstr(path_base_name(path_absolute(starter->program.text).text), "hydra");

    /* Slurm's preemption signals mpirun's daemons too, and they then kill a save half-way. */
    const char *wanted = json_get_text(settings, "starter", "auto");
    starter->is_srun = text_equals(wanted, "srun")
                       || (text_equals(wanted, "auto") && by_slurm && !is_hydra
                           && !json_object_get(settings, "mpirun") && slurm_has_pmix());
    if (starter->is_srun && !by_slurm)
        return FAIL(TRAIN_ERR_SETTING, "--starter srun needs a Slurm allocation, and no host list");
    if (starter->is_srun)
        return program_find("srun", &starter->program);
    starter->is_hydra = is_hydra;
    errno = why_not;
    return found;
}

void starter_free(starter_t *starter)
{
    hosts_free(&starter->hosts);
}

/* For a trial of a sweep, which shares its nodes with the others. */
static void add_srun_hosts(const hosts_t *hosts, strings_t *command)
{
    buffer_t list = {0};
    for (size_t i = 0; i < hosts->count; i++)
        for (int slot = 0; slot < hosts->all[i].slots; slot++)
            buffer_printf(&list, "%s%s", list.size ? "," : "", hosts->all[i].name);
    words_add(command, "--overlap");
    words_add(command, "--distribution=arbitrary");
    words_add(command, "--nodelist=%s", buffer_text(&list));
    buffer_free(&list);
}

static void add_srun_arguments(const starter_t *starter, strings_t *command)
{
    words_add(command, "--mpi=pmix");
    words_add(command, "--ntasks=%d", starter->ranks);
    if (starter->hosts.count)
        add_srun_hosts(&starter->hosts, command);
    else if (starter->ranks < slurm_node_count())
        words_add(command, "--nodes=%d", starter->ranks);
    if (starter->ranks > slurm_task_count())
        words_add(command, "--overcommit");
    words_add(command, "--quiet");
    words_add(command, "--cpu-bind=none");
    words_add(command, "--kill-on-bad-exit=1");
    words_add(command, "--input=0");
    words_add(command, "--export=ALL");
}

static void add_default(strings_t *variables, const char *name, const char *value)
{
    if (!getenv(name))
        words_add(variables, "%s=%s", name, value);
}

/* As variables, which each version of Open MPI takes its own from, and which arguments override. */
static void add_mpirun_variables(const starter_t *starter, strings_t *variables)
{
    if (geteuid() == 0) {
        add_default(variables, "OMPI_ALLOW_RUN_AS_ROOT", "1");
        add_default(variables, "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1");
    }
    add_default(variables, "OMPI_MCA_rmaps_base_oversubscribe", "1");
    add_default(variables, "PRTE_MCA_rmaps_default_mapping_policy", "slot:oversubscribe");
    /* The wrappers do the binding. */
    words_add(variables, "OMPI_MCA_hwloc_base_binding_policy=none");
    words_add(variables, "PRTE_MCA_hwloc_default_binding_policy=none");
    /* The grace period is ours, and is over by the time mpirun is told to end the job. */
    add_default(variables, "OMPI_MCA_odls_base_sigkill_timeout", "0");
    path_t prefix = path_parent(path_parent(starter->program.text).text);
    if (!starter->on_this_host || !mpi_may_skip_fabrics(prefix.text))
        return;
    words_add(variables, "OMPI_MCA_pml=ob1");
    /* With no GPU to find, loading these in every process would be a fifth of the start. */
    add_default(variables, "HWLOC_PLUGINS_BLACKLIST", "hwloc_gl,hwloc_opencl,hwloc_xml_libxml");
}

static void add_ranks_and_hosts(const starter_t *starter, strings_t *command)
{
    words_add(command, "-n");
    words_add(command, "%d", starter->ranks);
    if (starter->hosts.count) {
        buffer_t list = {0};
        for (size_t i = 0; i < starter->hosts.count; i++)
            buffer_printf(&list, "%s%s:%d", i ? "," : "", starter->hosts.all[i].name,
                          starter->hosts.all[i].slots);
        words_add(command, starter->is_hydra ? "-hosts" : "--host");
        words_add(command, "%s", buffer_text(&list));
        buffer_free(&list);
    }
}

/* The other starters forward every variable. */
static void add_forwarding(const strings_t *variables, strings_t *command)
{
    for (size_t i = 0; i < variables->count; i++) {
        words_add(command, "-x");
        words_add(command, "%.*s", (int)strcspn(variables->all[i], "="), variables->all[i]);
    }
}

void starter_command(const starter_t *starter, const json_t *settings, strings_t *command,
                     strings_t *variables)
{
    words_add(command, "%s", starter->program.text);
    if (starter->is_srun) {
        add_srun_arguments(starter, command);
    } else if (starter->is_hydra) {
        add_ranks_and_hosts(starter, command);
        words_add(variables, HYDRA_VARIABLE "=1");
    } else {
        add_ranks_and_hosts(starter, command);
        add_forwarding(variables, command);
        add_mpirun_variables(starter, variables);
    }
    size_t index;
    const json_t *argument;
    json_array_foreach (json_object_get(settings, "mpi_arg"), index, argument)
        words_add(command, "%s", json_string_value(argument));
    words_add(command, "%s", path_absolute("/proc/self/exe").text);
    words_add(command, WRAPPER_FLAG);
}

int starter_blamed_rank(const char *messages, bool *called_abort)
{
    static const char *const leads[] = {"MPI_ABORT was invoked on rank ", "process rank ",
                                        ": task "};
    for (size_t i = 0; i < COUNT_OF(leads); i++) {
        const char *at = strstr(messages, leads[i]);
        int64_t rank;
        *called_abort = i == 0;
        if (at && number_parse_int(at + strlen(leads[i]), at + strlen(at), &rank) && rank >= 0
            && rank <= INT32_MAX)
            return (int)rank;
    }
    return -1;
}
