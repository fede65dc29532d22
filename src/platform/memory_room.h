/* How much more memory a process can take without getting its job killed. */
#pragma once

#include "platform/cgroup.h"

/* For one of `sharers` processes that each take as much, on this host and in `cgroup`. It leaves
 * room for this one to reach its own peak again meanwhile. `root` is as for cgroup_find. */
uint64_t memory_room_bytes(const char *root, const cgroup_t *cgroup, int sharers);
