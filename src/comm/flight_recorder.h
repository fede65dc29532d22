/* Records the rank's collectives for its wrapper. All calls are local. */
#pragma once

#include "comm/comm.h"
#include "rank/shared_status.h"

/* For the process that the wrapper watches. */
void flight_recorder_start(shared_status_t *shared);

/* For one of the library's own, a waiting_call_t. `count` is NULL unless the ranks rely on agreeing
 * on it. Gives a flag to be cleared after the call, or NULL. */
atomic_bool *flight_recorder_note(int call, const size_t *count, element_t element);
/* The same for another library's, as train_collective_begin has it. */
atomic_bool *flight_recorder_note_named(const char *group, const char *call, int64_t bytes);
