/* Records the rank's collectives for its wrapper. Both calls are local. */
#pragma once

#include "comm/comm.h"

/* For the process that the wrapper watches. `step` is the rank's. */
void flight_recorder_start(const _Atomic int64_t *step);

/* For one of the library's own, a waiting_call_t. `count` is NULL unless the ranks rely on agreeing
 * on it. Gives a flag to be cleared after the call, or NULL. */
atomic_bool *flight_recorder_note(int call, const size_t *count, element_t element);
