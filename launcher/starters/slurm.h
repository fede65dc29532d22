/* The Slurm allocation that trainrun may be inside. No command of Slurm's is run outside one. */
#pragma once

#include "placement/hosts.h"

bool slurm_in_allocation(void);
int slurm_node_count(void);
int slurm_task_count(void);
bool slurm_has_pmix(void);

/* With a slot for each task that was asked for. */
train_status_t slurm_hosts(hosts_t *hosts);

/* Infinite if there is no limit, or no allocation. */
double slurm_seconds_left(void);

/* Reads Slurm's [days-][hours:]minutes:seconds. Infinite for anything else. */
double slurm_parse_time(const char *text);
