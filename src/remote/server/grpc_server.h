/* Rank 0's port. For the server's thread. Every call but the first accepts a NULL server. */
#pragma once

#include "formats/protobuf.h"
#include "remote/server/request.h"

typedef struct grpc_server grpc_server_t;

/* `listen` is [HOST:]PORT; with no host, it binds to loopback. */
train_status_t grpc_server_create(request_pool_t *pool, const char *listen, grpc_server_t **server);
void grpc_server_destroy(grpc_server_t *server);
const char *grpc_server_address(const grpc_server_t *server);

/* Until there is traffic, or `wake` can be read. */
void grpc_server_wait(grpc_server_t *server, int wake, double longest_s);
void grpc_server_serve(grpc_server_t *server);
/* Has every call that it took up been answered? */
bool grpc_server_is_idle(const grpc_server_t *server);

/* TensorFlow's ProfilerService in terms of our own requests. Anyone who can reach the port may call
 * it, so it offers no other request, keeps to short captures, and uses no path that it is sent. */

/* Gives a request for handle_request. */
train_status_t profile_to_request(const job_facts_t *job, proto_reader_t message, json_t **request);
train_status_t monitor_to_request(proto_reader_t message, json_t **request);

/* Appends the response for a request that is done, or fails as it did. A trace stays in the trial
 * if that is where the client wants it; otherwise it moves into the response. */
train_status_t request_to_response(const request_t *request, buffer_t *response);
