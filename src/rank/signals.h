/* The rank's signal handlers. They only write to the shared status and wake the service thread, and
 * they always pass a signal on to the handler that the program had. */
#pragma once

#include "rank/shared_status.h"

/* Comes before the rest. With `wanted` false, no handler is installed from now on, and any that was
 * is taken away again. */
void signals_allow_handlers(shared_status_t *shared, bool wanted);

/* Turns SIGTERM, SIGUSR1 and SIGINT into a request to stop. Calling it again hooks in front of
 * handlers that the program has installed since. */
void signals_catch_stops(void);

/* Would this signal have ended the program, had it not been caught? */
bool signal_would_have_killed(int signal_number);
/* Lets it do so now. */
void signal_die(int signal_number);

/* Holds a crashing thread while its stack is examined and the metrics are saved. A crash signal
 * that the program handles itself is left alone. */
void signals_catch_crashes(void);

/* Is this thread inside a signal handler? It may then have been interrupted while it held any lock:
 * ours, MPI's or malloc's. */
bool signals_in_handler(void);
/* For such a thread, if it is ending the program: has the service thread save the metrics, and
 * waits a while for that. */
void signals_end_from_handler(int exit_status);
/* For the service thread: that exit status, or -1. */
int signals_exit_status_from_handler(void);
