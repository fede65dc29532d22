/* Ranks that have something in common. Groups are a JSON object, whose keys say what, and whose
 * values are arrays of ranks in rising order. */
#pragma once

#include "base/base.h"

void rank_groups_add(json_t *groups, const char *description, int rank);
int ranks_member(const json_t *ranks, size_t index);
/* As "rank 1" or "ranks 0,2-5". */
void buffer_append_ranks(buffer_t *out, const json_t *ranks);
