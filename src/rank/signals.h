/* The rank's signal handlers. They only write to the shared status and wake the service thread, and
 * they always pass a signal on to the handler that the program had. */
#pragma once

#include "rank/shared_status.h"

/* Turns SIGTERM, SIGUSR1 and SIGINT into a request to stop. Calling it again hooks in front of
 * handlers that the program has installed since. */
void signals_catch_stops(shared_status_t *shared);

/* Would this signal have ended the program, had it not been caught? */
bool signal_would_have_killed(int signal_number);
/* Lets it do so now. */
void signal_die(int signal_number);

/* Holds a crashing thread while its stack is examined and the metrics are saved. A crash signal
 * that the program handles itself is left alone. */
void signals_catch_crashes(shared_status_t *shared);
