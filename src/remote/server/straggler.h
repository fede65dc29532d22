/* Finds the rank that holds the others up. */
#pragma once

#include "remote/messages.h"

/* Returns its index, or -1 if none stands out. A rank that did not answer is NULL. */
int straggler_find(const rank_status_t *const *ranks, int count);
