/* Asking the scheduler about the allocation that trainrun is inside. No command of a scheduler's is
 * run outside one. */
#pragma once

#include "placement/hosts.h"
#include "site/scheduler.h"

#define SCHEDULER_COMMAND_TIMEOUT_S 10.0

/* NULL outside an allocation, and in one whose hosts are left for mpirun to find. */
const scheduler_t *allocation_scheduler(void);
/* With a slot for each task that was asked for. */
train_status_t allocation_hosts(const scheduler_t *scheduler, hosts_t *hosts);
/* Infinite if there is no limit, or no allocation. */
double allocation_seconds_left(void);
