#include "runtime/resources.h"

#include "platform/gpu/vendor.h"
#include "platform/process.h"

#include <hwloc.h>

static int numa_node_of(hwloc_topology_t topology, hwloc_const_cpuset_t cpus)
{
    hwloc_obj_t node = NULL;
    while ((node = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_NUMANODE, node)))
        if (hwloc_bitmap_isincluded(cpus, node->cpuset))
            return (int)node->os_index;
    return -1;
}

/* Returns the NUMA node. */
static int read_binding(hwloc_cpuset_t cpus)
{
    hwloc_topology_t topology;
    int numa_node = -1;
    if (hwloc_topology_init(&topology) != 0)
        return numa_node;
    /* Caches and cores are of no use here, and are most of the cost. The x86 component would also
     * move this thread over every CPU. */
    hwloc_topology_set_all_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    if (hwloc_topology_load(topology) == 0
        && hwloc_get_cpubind(topology, cpus, HWLOC_CPUBIND_PROCESS) == 0)
        numa_node = numa_node_of(topology, cpus);
    hwloc_topology_destroy(topology);
    return numa_node;
}

json_t *resources_describe(void)
{
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    AUTO_FREE char *cpu_list = NULL;
    if (!cpus)
        return NULL;
    int numa_node = read_binding(cpus);
    hwloc_bitmap_list_asprintf(&cpu_list, cpus);
    buffer_auto_t gpus = {0};
    int gpu_count = gpu_list_own(&gpus);
    json_t *resources = json_pack("{so si ss si si so si}", "host", json_text(host_name().text),
                                  "pid", (int)getpid(), "cpus", cpu_list, "cpu_count",
                                  hwloc_bitmap_weight(cpus), "numa_node", numa_node, "gpus",
                                  json_text(buffer_text(&gpus)), "gpu_count", gpu_count);
    hwloc_bitmap_free(cpus);
    return resources;
}
