/* Open MPI's mpirun, which is what any other mpirun is taken for. */
#include "platform/process.h"
#include "process/preload.h"
#include "site/open_mpi_parameters.h"
#include "starters/starter.h"
#include "tools/memory.h"

static bool is_suitable(const starter_t *starter, const settings_t *settings)
{
    (void)starter, (void)settings;
    return true;
}

/* Version 4 gives the first ranks to the host that it runs on, wherever that is in the list. */
static void order_hosts(starter_t *starter)
{
    hosts_t *hosts = &starter->hosts;
    size_t own = 0;
    while (own < hosts->count && !host_is_this_one(&hosts->all[own]))
        own++;
    if (own < hosts->count
        && text_equals(path_base_name(path_absolute(starter->program.text).text), "orterun"))
        for (; own > 0; own--)
            SWAP(hosts->all[own], hosts->all[own - 1]);
}

/* A site's script may add any. */
static bool has_default_hosts(const starter_t *starter)
{
    char start[3];
    return (kernel_file_read(starter->program.text, start, sizeof start)
            && text_equals(start, "#!"))
           || mpi_has_default_hosts(starter_prefix(starter->program.text).text);
}

static path_t line_of(const host_t *host)
{
    return path_format("%s slots=%d%s%s", host->name, host->slots, host->user ? " username=" : "",
                       host->user ? host->user : "");
}

static void add_default(strings_t *variables, const char *name, const char *value)
{
    if (!getenv(name))
        words_add(variables, "%s=%s", name, value);
}

/* As variables, which each version of Open MPI takes its own from, and which arguments override. */
static void add_parameters(const starter_t *starter, strings_t *variables)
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

    /* Version 4 cannot shorten a list that has an IPv6 address. */
    for (size_t i = 0; i < starter->hosts.count; i++)
        if (strchr(starter->hosts.all[i].name, ':')) {
            add_default(variables, "OMPI_MCA_regx", "naive");
            break;
        }

    path_t prefix = starter_prefix(starter->program.text);
    if (starter->on_this_host && !mpi_network_is_chosen(prefix.text)
        && preload_variables(LOOPBACK_LIBRARY, variables))
        words_add(variables, "OMPI_MCA_btl_tcp_if_include=127.0.0.0/8");
    if (!starter->on_this_host || !mpi_may_skip_fabrics(prefix.text))
        return;
    words_add(variables, "OMPI_MCA_pml=ob1");
    /* With no GPU to find, loading these in every process would be a fifth of the start. */
    add_default(variables, "HWLOC_PLUGINS_BLACKLIST", "hwloc_gl,hwloc_opencl,hwloc_xml_libxml");
    /* And reading every PCI device's registers, which is slow in a virtual machine, a third. */
    add_default(variables, "HWLOC_COMPONENTS", "-pci,-linuxio");
}

static void add_arguments(const starter_t *starter, strings_t *command, strings_t *variables)
{
    starter_add_ranks_and_hosts(starter, "--host", "--hostfile", line_of, command);
    for (size_t i = 0; i < variables->count; i++) {
        words_add(command, "-x");
        words_add(command, "%.*s", (int)strcspn(variables->all[i], "="), variables->all[i]);
    }
    add_parameters(starter, variables);
}

/* Version 4 fails to start if another mpirun removes their common directory just then. */
static void prepare_run(const starter_t *starter, strings_t *variables, path_t *scratch_dir)
{
    const char *temporary = getenv("TMPDIR");
    path_t own = path_format("%s/trainrun-XXXXXX", temporary && *temporary ? temporary : "/tmp");
    if (starter->on_this_host && !mpi_parameter_is_set(NULL, "orte_tmpdir_base")
        && mkdtemp(own.text)) {
        *scratch_dir = own;
        words_add(variables, "OMPI_MCA_orte_tmpdir_base=%s", own.text);
    }
}

const starter_kind_t open_mpi_starter = {"open-mpi",
                                         NULL,
                                         is_suitable,
                                         NULL,
                                         add_arguments,
                                         prepare_run,
                                         .order_hosts = order_hosts,
                                         .has_default_hosts = has_default_hosts,
                                         .control_signal = SIGUSR2,
                                         .end_signal = SIGTERM};
