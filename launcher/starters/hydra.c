/* Hydra, the mpiexec of MPICH and of Intel MPI. It forwards every variable, would die of SIGUSR2,
 * and only passes SIGTERM on. */
#include "process/preload.h"
#include "starters/starter.h"
#include "tools/memory.h"

static path_t beside_mpirun(const starter_t *starter, const char *name)
{
    return path_join(path_parent(path_absolute(starter->program.text).text).text, name);
}

static bool is_mpich(const starter_t *starter, const settings_t *settings)
{
    (void)settings;
    return *starter->program.text
           && strstr(path_base_name(path_absolute(starter->program.text).text), "hydra");
}

static bool is_intel(const starter_t *starter, const settings_t *settings)
{
    (void)settings;
    return *starter->program.text && path_exists(beside_mpirun(starter, "hydra_bstrap_proxy").text);
}

static train_status_t check_hosts(starter_t *starter)
{
    const hosts_t *lists[] = {&starter->hosts, &starter->spares};
    for (size_t list = 0; list < COUNT_OF(lists); list++)
        for (size_t i = 0; i < lists[list]->count; i++)
            if (strchr(lists[list]->all[i].name, ':'))
                return FAIL(TRAIN_ERR_SETTING,
                            "this MPI's mpiexec takes no IPv6 address; give a name in place of %s",
                            lists[list]->all[i].name);
    return TRAIN_OK;
}

/* Its mpirun is a script, which would pass no signal on. */
static train_status_t set_up_intel(starter_t *starter)
{
    starter->program = beside_mpirun(starter, "mpiexec.hydra");
    return check_hosts(starter);
}

static path_t line_of(const host_t *host)
{
    return path_format("%s:%d%s%s", host->name, host->slots, host->user ? " user=" : "",
                       host->user ? host->user : "");
}

static bool has_config_file(const starter_t *starter)
{
    return getenv("HYDRA_CONFIG_FILE") || path_exists(path_absolute("~/.mpiexec.hydra.conf").text)
           || path_exists("/etc/mpiexec.hydra.conf")
           || path_exists(beside_mpirun(starter, "../etc/mpiexec.hydra.conf").text);
}

static bool has_default_hosts(const starter_t *starter)
{
    return getenv("HYDRA_HOST_FILE") || getenv("I_MPI_HYDRA_HOST_FILE") || getenv("COBALT_NODEFILE")
           || getenv("LOADL_HOSTFILE") || has_config_file(starter);
}

/* `variable` names the interface at which its proxy looks for it. */
static void keep_to_loopback(const starter_t *starter, const char *variable, strings_t *variables)
{
    if (starter->on_this_host && !getenv(variable) && !has_config_file(starter)
        && preload_variables(LOOPBACK_LIBRARY, variables))
        words_add(variables, "%s=lo", variable);
}

static void add_mpich_arguments(const starter_t *starter, strings_t *command, strings_t *variables)
{
    keep_to_loopback(starter, "HYDRA_IFACE", variables);
    starter_add_ranks_and_hosts(starter, "-hosts", "-f", line_of, command);
}

static void add_intel_arguments(const starter_t *starter, strings_t *command, strings_t *variables)
{
    keep_to_loopback(starter, "I_MPI_HYDRA_IFACE", variables);
    /* With its other flags for hosts, it ignores their slots. */
    starter_add_ranks_and_hosts(starter, NULL, "-machinefile", line_of, command);
    words_add(variables, "I_MPI_PIN=0"); /* the wrappers do the binding */
}

/* It gives the other ranks an input that never ends. */
static void prepare_wrapper(int rank)
{
    if (rank != 0 && !freopen("/dev/null", "r", stdin))
        say("cannot open /dev/null: %s", strerror(errno));
}

const starter_kind_t hydra_starter = {"hydra",
                                      NULL,
                                      is_mpich,
                                      check_hosts,
                                      add_mpich_arguments,
                                      .prepare_wrapper = prepare_wrapper,
                                      .has_default_hosts = has_default_hosts,
                                      .control_signal = SIGQUIT,
                                      .end_signal = SIGINT,
                                      .end_signal_is_only_ours = true,
                                      .hangs_on_unreached_host = true};

const starter_kind_t intel_starter = {"intel",
                                      NULL,
                                      is_intel,
                                      set_up_intel,
                                      add_intel_arguments,
                                      .prepare_wrapper = prepare_wrapper,
                                      .has_default_hosts = has_default_hosts,
                                      .control_signal = SIGQUIT,
                                      .end_signal = SIGINT,
                                      .end_signal_is_only_ours = true};
