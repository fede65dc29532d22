#pragma once

#include "cli/catalog.h"
#include "store/choice/standing.h"

/* What the sweeps that the trials are of all go by. Its metric is empty if there is no such thing.
 */
goal_t catalog_sweep_goal(const catalog_t *catalog);
/* One for each entry. The caller frees what these two give. */
membership_t *catalog_memberships(const catalog_t *catalog);
standing_t *catalog_rank(const catalog_t *catalog, const goal_t *goal);
