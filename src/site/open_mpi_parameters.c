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
    const char *variable = getenv(path_format("OMPI_MCA_%s", name).text);
    if (variable)
        *value = path_format("%s", variable);
    return variable || find_in_file(path_absolute("~/.openmpi/mca-params.conf").text, name, value)
           || (prefix
               && find_in_file(path_join(prefix, "etc/openmpi-mca-params.conf").text, name, value))
           || find_in_file("/etc/openmpi/openmpi-mca-params.conf", name, value);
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
    bool has_own_files = getenv("OMPI_MCA_mca_base_param_files") || getenv("OPAL_SYSCONFDIR")
                         || getenv("OMPI_MCA_mca_base_envar_file_prefix");
    /* hwloc ignores these once it is told which of its components to leave out. */
    bool has_own_topology = getenv("HWLOC_XMLFILE") || getenv("HWLOC_SYNTHETIC")
                            || getenv("HWLOC_FSROOT") || getenv("HWLOC_CPUID_PATH");
    return !has_device && !has_own_files && !has_own_topology && is_left_open(prefix, "pml", "ob1")
           && is_left_open(prefix, "btl", "self") && is_left_open(prefix, "mtl", "ob1");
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
