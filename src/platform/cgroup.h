/* The memory and CPU controllers of this process's control group, version 1 or 2. */
#pragma once

#include "base/base.h"

typedef struct cgroup {
    int version;       /* 0 if there is none to read */
    path_t directory;  /* the process's own group */
    size_t top_length; /* of the mount point, with which that path starts */
} cgroup_t;

/* That of memory. `root` goes before /proc and /sys: "" for the real ones. */
cgroup_t cgroup_find(const char *root);

typedef struct cgroup_memory {
    bool has_use, has_limit;
    /* Of the group with the tightest limit, which may be an ancestor; else of the process's own.
     * Use leaves out the page cache that the kernel would drop first. */
    uint64_t used_bytes, limit_bytes;
    uint64_t pinned_bytes; /* use without any page cache */
} cgroup_memory_t;

cgroup_memory_t cgroup_read_memory(const cgroup_t *cgroup);

/* How many of the group's processes the kernel has killed for want of memory. */
bool cgroup_read_oom_kills(const cgroup_t *cgroup, uint64_t *kills);

/* How many CPUs' time the tightest quota allows, which may be an ancestor's. Infinite for none. */
double cgroup_cpu_quota(const char *root);
