/* Keeps jobs that each take a few of a machine's cores off one another's. */
#pragma once

#include "placement/node_plan.h"

/* Claims the rank's share for as long as this process lives. If another trainrun has it, the share
 * becomes the nearest that is free. False if none is. */
bool cores_claim(const node_plan_t *plan, int local_rank, int cores_per_rank);
