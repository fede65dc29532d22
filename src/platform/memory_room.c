#include "platform/memory_room.h"

#include "platform/process.h"

/* Of a group's limit, this part is left for the kernel, and for pages that are being written. */
enum {
    RESERVED_PART = 16
};

static uint64_t less(uint64_t bytes, uint64_t taken)
{
    return bytes - MIN(taken, bytes);
}

memory_room_t memory_room_find(const char *root, const cgroup_t *cgroup, int sharers)
{
    char text[8192] = "";
    uint64_t spare = UINT64_MAX, available_kb, peak_kb = 0, resident_kb = 0;
    kernel_file_read(path_format("%s/proc/meminfo", root).text, text, sizeof text);
    if (kernel_text_number(text, "MemAvailable:", &available_kb))
        spare = available_kb << 10;
    cgroup_memory_t group = cgroup_read_memory(cgroup);
    if (group.has_limit)
        spare = MIN(
            spare, less(group.limit_bytes, group.pinned_bytes + group.limit_bytes / RESERVED_PART));

    kernel_file_read_heads(path_format("%s/proc/self/status", root).text, text, sizeof text);
    kernel_text_number(text, "VmHWM:", &peak_kb);
    kernel_text_number(text, "VmRSS:", &resident_kb);
    return (memory_room_t){less(spare / (uint64_t)sharers, less(peak_kb, resident_kb) << 10),
                           group.has_limit};
}
