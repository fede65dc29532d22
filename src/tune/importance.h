/* Which parameters mattered. */
#pragma once

#include "store/choice/standing.h"

/* An object with the share of the differences in score that each differing parameter explains. They
 * come to at most 1. `params` has each trial's object of them, at its standing's index. NULL if the
 * trials are too few to tell, or memory ran out. */
json_t *importance_find(const standing_t *ranked, size_t count, const json_t *params);
