/* Where trials are sent, and in what way. */
#pragma once

#include "cli/sync/server.h"

typedef struct destination {
    server_t *server;
    const char *experiment, *experiment_id; /* both NULL for each trial's own */
    bool must_end_soon; /* someone will wait for us once the trials have ended */
    bool ignores_turns; /* another sync has kept us waiting for too long */
} destination_t;

static inline const char *destination_experiment(const destination_t *destination, const char *own)
{
    return destination->experiment || destination->experiment_id ? destination->experiment
           : *own                                                ? own
                                                                 : "Default";
}
