/* The variables that torchrun gives a rank, from which torch.distributed starts. */
#pragma once

#include "config/launch_spec.h"
#include "placement/hosts.h"
#include "site/launched_rank.h"

/* For a supervisor: tells the wrappers where the ranks are, and claims a port. `hosts` may be
 * empty. */
void torch_variables_plan(const hosts_t *hosts, launch_spec_t *spec);

/* For a wrapper. It leaves out what it cannot know. */
void torch_variables_set(const settings_t *settings, const launch_spec_t *spec,
                         const launched_rank_t *place);
