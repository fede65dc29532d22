#include "platform/cgroup.h"

#include "platform/process.h"

/* Version 1 says "no limit" with the largest multiple of the page size. */
#define NO_LIMIT_FROM (UINT64_C(1) << 62)

enum {
    MAX_TABLE_BYTES = 16 << 20
};

static const char *next_line(const char *line)
{
    line += strcspn(line, "\n");
    return line + (*line == '\n');
}

static bool list_has(const char *list, size_t length, const char *controller)
{
    return strstr(path_format(",%.*s,", (int)length, list).text,
                  path_format(",%s,", controller).text);
}

/* A hybrid host has a version 2 line as well, although the controller is under version 1. */
static int find_membership(const char *table, const char *controller, path_t *group)
{
    int version = 0;
    for (const char *line = table; *line && version != 1; line = next_line(line)) {
        const char *controllers = line + strcspn(line, ":\n");
        size_t length = *controllers == ':' ? strcspn(++controllers, ":\n") : 0;
        if (controllers[length] != ':' || (length && !list_has(controllers, length, controller)))
            continue;
        const char *path = controllers + length + 1;
        *group = path_format("%.*s", (int)strcspn(path, "\n"), path);
        version = length ? 1 : 2;
    }
    return version;
}

static path_t field_of(const char *text, int index)
{
    for (; index > 0 && text[strcspn(text, " \n")] == ' '; index--)
        text += strcspn(text, " ") + 1;
    return path_format("%.*s", index ? 0 : (int)strcspn(text, " \n"), text);
}

/* In a container, the mount may show only a part of the hierarchy: that below `*shown`. */
static void find_mount(const char *table, const char *controller, int version, path_t *mount_point,
                       path_t *shown)
{
    *mount_point =
        path_format("/sys/fs/cgroup%s%s", version == 1 ? "/" : "", version == 1 ? controller : "");
    *shown = path_format("/");
    for (const char *line = table; *line; line = next_line(line)) {
        const char *kind = memmem(line, strcspn(line, "\n"), " - cgroup", strlen(" - cgroup"));
        if (!kind || !text_equals(field_of(kind + 3, 0).text, version == 1 ? "cgroup" : "cgroup2"))
            continue;
        path_t options = field_of(kind + 3, 2);
        if (version == 2 || list_has(options.text, strlen(options.text), controller)) {
            *shown = field_of(line, 3);
            *mount_point = field_of(line, 4);
        }
    }
}

static cgroup_t find_group(const char *root, const char *controller)
{
    cgroup_t cgroup = {0};
    buffer_auto_t groups = {0}, mounts = {0};
    path_t group = {""}, mount_point, shown;
    file_load(path_format("%s/proc/self/cgroup", root).text, MAX_TABLE_BYTES, &groups);
    file_load(path_format("%s/proc/self/mountinfo", root).text, MAX_TABLE_BYTES, &mounts);
    cgroup.version = find_membership(buffer_text(&groups), controller, &group);
    find_mount(buffer_text(&mounts), controller, cgroup.version, &mount_point, &shown);

    size_t hidden =
        strlen(shown.text) > 1 && text_starts_with(group.text, shown.text) ? strlen(shown.text) : 0;
    path_t top = path_format("%s%s", root, mount_point.text);
    cgroup.top_length = strlen(top.text);
    cgroup.directory = path_format("%s%s", top.text, group.text + hidden);
    if (strlen(group.text + hidden) <= 1 || !path_is_directory(cgroup.directory.text))
        cgroup.directory = top;
    return cgroup;
}

cgroup_t cgroup_find(const char *root)
{
    return find_group(root, "memory");
}

static bool read_number(const char *directory, const char *file, const char *key, uint64_t *value)
{
    char text[8192];
    return kernel_file_read(path_join(directory, file).text, text, sizeof text)
           && kernel_text_number(text, key, value);
}

cgroup_memory_t cgroup_read_memory(const cgroup_t *cgroup)
{
    cgroup_memory_t memory = {0};
    if (!cgroup->version)
        return memory;
    bool old = cgroup->version == 1;
    path_t group = cgroup->directory, limited = group;
    for (;; group = path_parent(group.text)) {
        uint64_t limit;
        if (read_number(group.text, old ? "memory.limit_in_bytes" : "memory.max", "", &limit)
            && limit < NO_LIMIT_FROM && (!memory.has_limit || limit <= memory.limit_bytes)) {
            memory.has_limit = true;
            memory.limit_bytes = limit;
            limited = group;
        }
        if (strlen(group.text) <= MAX(cgroup->top_length, 1))
            break;
    }
    char counters[8192] = "";
    uint64_t cold = 0, warm = 0;
    memory.has_use = read_number(limited.text, old ? "memory.usage_in_bytes" : "memory.current", "",
                                 &memory.used_bytes);
    kernel_file_read(path_join(limited.text, "memory.stat").text, counters, sizeof counters);
    kernel_text_number(counters, old ? "total_inactive_file " : "inactive_file ", &cold);
    kernel_text_number(counters, old ? "total_active_file " : "active_file ", &warm);
    memory.used_bytes -= MIN(cold, memory.used_bytes);
    memory.pinned_bytes = memory.used_bytes - MIN(warm, memory.used_bytes);
    return memory;
}

bool cgroup_read_oom_kills(const cgroup_t *cgroup, uint64_t *kills)
{
    return cgroup->version
           && read_number(cgroup->directory.text,
                          cgroup->version == 1 ? "memory.oom_control" : "memory.events",
                          "oom_kill ", kills);
}

static double quota_of(const char *directory, int version)
{
    char text[64] = "";
    uint64_t quota, period = 0;
    kernel_file_read(path_join(directory, version == 1 ? "cpu.cfs_quota_us" : "cpu.max").text, text,
                     sizeof text);
    if (version == 1)
        read_number(directory, "cpu.cfs_period_us", "", &period);
    else
        kernel_text_number(text + strcspn(text, " "), "", &period);
    /* No quota is "max", or -1. */
    return period && kernel_text_number(text, "", &quota) ? (double)quota / (double)period
                                                          : INFINITY;
}

double cgroup_cpu_quota(const char *root)
{
    cgroup_t cgroup = find_group(root, "cpu");
    double least = INFINITY;
    for (path_t group = cgroup.directory; cgroup.version; group = path_parent(group.text)) {
        least = fmin(least, quota_of(group.text, cgroup.version));
        if (strlen(group.text) <= MAX(cgroup.top_length, 1))
            break;
    }
    return least;
}
