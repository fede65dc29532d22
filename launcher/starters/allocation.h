/* The allocation that trainrun is inside. No command of a scheduler's is run outside one. */
#pragma once

#include "config/settings.h"
#include "placement/hosts.h"

#define SCHEDULER_COMMAND_TIMEOUT_S 10.0

bool allocation_is_slurm(void);

/* For a trainrun that is to start ranks from inside a step of srun's, such as a shell. Puts the
 * whole job's variables in place of that step's. */
void allocation_leave_step(void);

/* With a slot for each task that was asked for. It leaves `hosts` empty outside an allocation. Of a
 * heterogeneous job it gives the first component. */
train_status_t allocation_hosts(hosts_t *hosts);
/* Says so, if that is not all of the job. */
void allocation_warn_of_components(const char *why);

/* Infinite if there is no limit, or no allocation. */
double allocation_seconds_left(void);

/* For a resume that must choose among trials: adds the ids of the user's jobs that have run, and
 * are waiting to run again. Only Slurm is asked. */
void allocation_list_requeued(const settings_t *settings, strings_t *jobs);
