#include "site/open_mpi_parameters.h"

#include "platform/gpu/vendor.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

enum {
    MAX_PARAMETER_FILE_BYTES = 1 << 20
};

static bool find_in_file(const char *path, const char *name, path_t *value)
{
    buffer_auto_t contents = {0};
    bool found = false;
    if (path_exists(path))
        file_load(path, MAX_PARAMETER_FILE_BYTES, &contents);
    for (const char *line = buffer_text(&contents); *line; line += strcspn(line, "\n")) {
        line += strspn(line, " \t\r\n");
        if (!text_starts_with(line, name))
            continue;
        const char *rest = line + strlen(name) + strspn(line + strlen(name), " \t");
        if (*rest++ != '=')
            continue;
        rest += strspn(rest, " \t");
        *value = path_format("%.*s", (int)strcspn(rest, "\r\n"), rest);
        found = true;
    }
    return found;
}

static bool find_parameter(const char *prefix, const char *name, path_t *value)
{
    /* Version 5's mpirun has variables and files of its own. */
    bool is_prte = text_starts_with(name, "prte_");
    const char *project = is_prte ? "prte" : "openmpi";
    const char *variable = getenv(path_format("%s_MCA_%s", is_prte ? "PRTE" : "OMPI", name).text);
    if (variable)
        *value = path_format("%s", variable);
    return variable
           || find_in_file(path_absolute(path_format("~/.%s/mca-params.conf", project).text).text,
                           name, value)
           || (prefix
               && find_in_file(path_format("%s/etc/%s-mca-params.conf", prefix, project).text, name,
                               value))
           || find_in_file(path_format("/etc/%s/%s-mca-params.conf", project, project).text, name,
                           value);
}

static bool has_own_files(void)
{
    return getenv("OMPI_MCA_mca_base_param_files") || getenv("OPAL_SYSCONFDIR")
           || getenv("OMPI_MCA_mca_base_envar_file_prefix")
           || getenv("OMPI_MCA_mca_base_param_file_prefix");
}

bool mpi_parameter_is_set(const char *prefix, const char *name)
{
    path_t unused;
    return find_parameter(prefix, name, &unused);
}

bool mpi_binds_by_default(void)
{
    return getenv("OMPI_MCA_orte_bound_at_launch")
           && !mpi_parameter_is_set(NULL, "hwloc_base_binding_policy")
           && !mpi_parameter_is_set(NULL, "rmaps_base_mapping_policy")
           && !getenv("OMPI_MCA_orte_rankfile") && !getenv("OMPI_MCA_hwloc_base_cpu_list")
           && !getenv("OMPI_MCA_hwloc_base_cpu_set");
}

/* A list that only rules other components out still leaves the choice to us. */
static bool is_left_open(const char *prefix, const char *framework, const char *component)
{
    path_t value;
    return !find_parameter(prefix, framework, &value)
           || (value.text[0] == '^' && !strstr(value.text, component));
}

static bool has_entries(const char *directory)
{
    strings_auto_t listing = {0};
    return path_exists(directory)
           && (directory_list(directory, "", &listing) != TRAIN_OK || listing.count);
}

bool mpi_may_skip_fabrics(const char *prefix)
{
    bool has_device = has_entries("/sys/class/infiniband") || has_entries("/sys/class/cxi")
                      || path_exists("/dev/kfd") || has_entries("/dev/dri")
                      || gpu_vendor()->device_count();
    /* hwloc ignores these once it is told which of its components to leave out. */
    bool has_own_topology = getenv("HWLOC_XMLFILE") || getenv("HWLOC_SYNTHETIC")
                            || getenv("HWLOC_FSROOT") || getenv("HWLOC_CPUID_PATH");
    return !has_device && !has_own_files() && !has_own_topology
           && is_left_open(prefix, "pml", "ob1") && is_left_open(prefix, "btl", "self")
           && is_left_open(prefix, "mtl", "ob1");
}

bool mpi_network_is_chosen(const char *prefix)
{
    static const char *const names[] = {"btl_tcp_if_include", "btl_tcp_if_exclude",
                                        "oob_tcp_if_include", "oob_tcp_if_exclude",
                                        "prte_if_include",    "prte_if_exclude"};
    path_t transports;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (mpi_parameter_is_set(prefix, names[i]))
            return true;
    return has_own_files()
           || (find_parameter(prefix, "btl", &transports) && transports.text[0] != '^'
               && strstr(transports.text, "tcp"));
}

static bool lists_hosts(const char *path)
{
    buffer_auto_t contents = {0};
    if (path_exists(path))
        file_load(path, MAX_PARAMETER_FILE_BYTES, &contents);
    const char *line = buffer_text(&contents);
    while (*(line += strspn(line, " \t\r\n")) == '#')
        line += strcspn(line, "\n");
    return *line;
}

bool mpi_has_default_hosts(const char *prefix)
{
    static const char *const names[] = {"orte_default_hostfile", "orte_default_dash_host",
                                        "orte_rankfile",         "rmaps_rank_file_path",
                                        "prte_default_hostfile", "prte_default_dash_host"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (mpi_parameter_is_set(prefix, names[i]))
            return true;
    return lists_hosts("/etc/openmpi/openmpi-default-hostfile")
           || lists_hosts(path_join(prefix, "etc/openmpi-default-hostfile").text)
           || lists_hosts(path_join(prefix, "etc/prte-default-hostfile").text);
}

bool ucx_network_is_chosen(void)
{
    return getenv("UCX_TLS") || getenv("UCX_NET_DEVICES") || getenv("UCX_CONFIG_DIR")
           || path_exists("/etc/ucx/ucx.conf") || path_exists(path_absolute("~/ucx.conf").text)
           || path_exists("ucx.conf");
}

/* Told to use only loopback, Open MPI's TCP transport would still listen on every interface. */
void mpi_leave_out_tcp(const char *prefix)
{
    path_t others = {""};
    if (!mpi_network_is_chosen(prefix) && is_left_open(prefix, "btl", "tcp")
        && is_left_open(prefix, "btl", "vader") && is_left_open(prefix, "btl", "sm")) {
        find_parameter(prefix, "btl", &others);
        setenv("OMPI_MCA_btl",
               path_format("^tcp%s%s", *others.text ? "," : "", others.text + (*others.text == '^'))
                   .text,
               true);
    }
    if (!ucx_network_is_chosen())
        setenv("UCX_TLS", "^tcp", false);
}

void mpi_hasten_goodbye(void)
{
    enum {
        MOST_DESCRIPTORS_TRIED = 64
    }; /* it is among the first that MPI_Init opens */
    const char *address = getenv("PMIX_SERVER_URI2");
    const char *port_text = address ? strstr(address, "tcp4://127.0.0.1:") : NULL;
    int64_t port;
    if (!port_text || !text_to_int(strrchr(port_text, ':') + 1, &port))
        return;
    for (int descriptor = 0; descriptor < MOST_DESCRIPTORS_TRIED; descriptor++) {
        struct sockaddr_in peer = {0};
        socklen_t size = sizeof peer;
        if (getpeername(descriptor, (struct sockaddr *)&peer, &size) == 0
            && peer.sin_family == AF_INET && peer.sin_addr.s_addr == htonl(INADDR_LOOPBACK)
            && ntohs(peer.sin_port) == port)
            setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    }
}
