/* Files of /proc and of cgroups. The input is their contents, in this order, with "|" between. */
#include "base/memory.h"
#include "platform/readings.h"
#include "support.h"

#include <math.h>

static const char *const files[] = {
    "proc/meminfo",
    "proc/stat",
    "proc/self/status",
    "proc/self/cgroup",
    "proc/self/mountinfo",
    "sys/fs/cgroup/job/memory.max",
    "sys/fs/cgroup/job/memory.current",
    "sys/fs/cgroup/job/memory.stat",
    "sys/fs/cgroup/job/memory.events",
    "sys/fs/cgroup/memory/job/memory.limit_in_bytes",
    "sys/fs/cgroup/memory/job/memory.usage_in_bytes",
    "sys/fs/cgroup/memory/job/memory.stat",
    "sys/class/hwmon/hwmon0/name",
    "sys/class/hwmon/hwmon0/temp1_input",
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *root = fuzz_directory();
    for (size_t i = 0, at = 0; i < COUNT_OF(files) && at < size; i++) {
        const uint8_t *bar = memchr(data + at, '|', size - at);
        size_t length = bar ? (size_t)(bar - data) - at : size - at;
        fuzz_put(root, files[i], data + at, length);
        at += length + 1;
    }
    readings_t readings;
    uint64_t kills;
    readings_init(&readings, root,
                  READ_MEMORY | READ_CGROUP | READ_CPU | READ_TEMPERATURE | READ_PROCESS);
    readings_refresh(&readings);
    readings_refresh(&readings);
    cgroup_read_oom_kills(&readings.cgroup, &kills);
    REQUIRE(!(readings.values[READING_MEMORY_GB] < 0) && !(readings.values[READING_CGROUP_GB] < 0));
    return 0;
}
