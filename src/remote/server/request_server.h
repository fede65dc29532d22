/* Rank 0's thread for requests. It takes them from files, from gRPC and from the program, and
 * passes on their answers. No other thread ever waits for a client. */
#pragma once

#include "remote/server/request.h"

typedef struct request_server request_server_t;

/* `listen` is the setting, or NULL. If it cannot be served, there is a warning. The job must
 * last for the life of the process. */
train_status_t request_server_open(job_facts_t *job, const char *listen, request_server_t **server);
/* As HOST:PORT, or NULL. */
const char *request_server_address(const request_server_t *server);

/* Has the server collect the recordings of OWNER_PLAN, once rank 0 is past that step. */
void request_server_plan(request_server_t *server, int64_t last_step);
/* Takes `request`, which is for handle_collect. NULL if memory ran out. */
request_t *request_server_collect(request_server_t *server, json_t *request);

/* Ends what is under way as soon as may be. Call it, with the loop running, until it returns true.
 */
bool request_server_wind_up(request_server_t *server);
/* It waits, if that has not been done. */
void request_server_close(request_server_t *server);
