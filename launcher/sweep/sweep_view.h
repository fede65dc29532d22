/* What a sweep prints. */
#pragma once

#include "sweep/sweep_state.h"

/* The live table: the running trials, then the best of the others. */
void sweep_view_draw(const sweep_t *sweep);
void sweep_view_trial_ended(const sweep_t *sweep, int64_t index);
void sweep_view_conclude(const sweep_t *sweep);
