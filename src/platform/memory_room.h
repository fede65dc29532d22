/* How much more memory a process can take without getting its job killed. */
#pragma once

#include "platform/cgroup.h"

typedef struct memory_room {
    uint64_t bytes;
    bool has_limit; /* of a group's, and not only the host's size */
} memory_room_t;

/* For one of `sharers` processes that each take as much, on this host and in `cgroup`. It leaves
 * room for this one to reach its own peak again meanwhile. `root` is as for cgroup_find. */
memory_room_t memory_room_find(const char *root, const cgroup_t *cgroup, int sharers);
