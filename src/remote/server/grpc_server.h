/* Rank 0's port. For the server's thread. Every call but the first accepts a NULL server. */
#pragma once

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
