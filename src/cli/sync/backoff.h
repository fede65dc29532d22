/* When to send to MLflow, how long to wait for a server that is down, and when to end. */
#pragma once

#include "cli/sync/trial_set.h"

/* Sends in rounds until it is done or gives up. Returns the exit status. */
int backoff_send(trial_set_t *set, bool until_signal, int64_t most_retries);

/* From now on, the first SIGINT or SIGTERM sets that flag, and asks for one last round. */
void backoff_catch_signals(void);
atomic_bool *backoff_signalled(void);
