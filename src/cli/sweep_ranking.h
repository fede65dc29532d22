#pragma once

#include "cli/catalog.h"
#include "config/values.h"

/* What the sweeps that the trials are of all go by. Its metric is empty if there is no such thing.
 */
ranking_t ranking_of_sweep(const catalog_t *catalog);
