/* Running the pump until something has happened. No wait outlasts a writer that is stuck. */
#pragma once

#include "runtime/loop/loop.h"

/* For a rank alone: until what was flushed is in the file. */
train_status_t pump_wait_until_written(pump_t *pump);

/* Collective: until all that any rank has logged is on disk. Only rank 0 learns how it went, and
 * gets the rows' state for a manifest. */
train_status_t pump_sync(pump_t *pump, json_t **state);

/* Collective: until rank 0's request, which may be NULL, is done. Only rank 0 learns how it went.
 */
train_status_t loop_await_request(pump_t *pump, request_t *request);

/* Collective: ends the stream and closes the trial with `status`, which only rank 0's counts for.
 * The recorder must be closed. */
train_status_t pump_finish(pump_t *pump, const char *status);

/* For a job that is dying: saves what can be saved within a moment. `failure` is this rank's own,
 * or NULL. `status_if_all_end` is the trial's if no rank has failed and every one ends too. */
void pump_drain(pump_t *pump, pump_driver_t driver, json_t *failure, const char *status_if_all_end);
