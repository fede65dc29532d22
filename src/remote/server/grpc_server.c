#include "remote/server/grpc_server.h"

#include "config/values.h"
#include "formats/traces/profiler_rpc.h"
#include "remote/grpc/grpc.h"

#include <netdb.h>
#include <netinet/tcp.h>

/* For a request to arrive whole, for an answer to be read on, and for an idle connection. */
#define PATIENCE_S 5.0
#define CLOSING_PATIENCE_S 1.0
/* Between two rounds, so that a flood cannot take a core from training. */
#define REST_S 0.002

enum {
    MOST_CLIENTS = 16
};

typedef struct client {
    grpc_connection_t connection;
    request_t *requests[GRPC_MOST_CALLS]; /* by call */
} client_t;

struct grpc_server {
    request_pool_t *pool;
    int socket;
    char address[NI_MAXHOST + NI_MAXSERV + 4];
    client_t *clients[MOST_CLIENTS];
    int client_count;
};

static train_status_t bind_to(grpc_server_t *server, const struct addrinfo *place)
{
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    char host[NI_MAXHOST], port[NI_MAXSERV];
    server->socket = socket(place->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (server->socket < 0
        || setsockopt(server->socket, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int))
        || bind(server->socket, place->ai_addr, place->ai_addrlen)
        || listen(server->socket, MOST_CLIENTS)
        || getsockname(server->socket, (struct sockaddr *)&bound, &size)
        || getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                       NI_NUMERICHOST | NI_NUMERICSERV))
        return FAIL(TRAIN_ERR_IO, "cannot listen: %s", strerror(errno));
    snprintf(server->address, sizeof server->address, strchr(host, ':') ? "[%s]:%s" : "%s:%s", host,
             port);
    return TRAIN_OK;
}

train_status_t grpc_server_create(request_pool_t *pool, const char *listen, grpc_server_t **out)
{
    TRY(grpc_load());
    address_t address = {0};
    address_parse(listen, &address);
    struct addrinfo *places;
    int error = getaddrinfo(*address.host ? address.host : "127.0.0.1", address.port,
                            &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &places);
    if (error)
        return FAIL(TRAIN_ERR_IO, "cannot find the host: %s", gai_strerror(error));
    grpc_server_t *server = memory_zeroed(1, sizeof *server);
    train_status_t status = server ? bind_to(server, places) : FAIL_MEMORY();
    freeaddrinfo(places);
    if (status != TRAIN_OK) {
        grpc_server_destroy(server);
        return status;
    }
    server->pool = pool;
    *out = server;
    return TRAIN_OK;
}

const char *grpc_server_address(const grpc_server_t *server)
{
    return server ? server->address : NULL;
}

static void drop_client(grpc_server_t *server, int index)
{
    grpc_close(&server->clients[index]->connection);
    free(server->clients[index]);
    server->clients[index] = server->clients[--server->client_count];
}

void grpc_server_destroy(grpc_server_t *server)
{
    if (!server)
        return;
    while (server->client_count)
        drop_client(server, 0);
    if (server->socket >= 0)
        close(server->socket);
    free(server);
}

void grpc_server_wait(grpc_server_t *server, int wake, double longest_s)
{
    struct pollfd sources[2 + MOST_CLIENTS] = {{wake, POLLIN, 0},
                                               {server ? server->socket : -1, POLLIN, 0}};
    int clients = server ? server->client_count : 0;
    for (int i = 0; i < clients; i++)
        sources[2 + i] = grpc_poll_entry(&server->clients[i]->connection);
    if (poll(sources, (nfds_t)clients + 2, (int)(1000 * MAX(longest_s, 0)) + 1) > 0
        && !sources[0].revents)
        clock_sleep(REST_S);
}

static bool has_requests(const client_t *client)
{
    for (int i = 0; i < GRPC_MOST_CALLS; i++)
        if (client->requests[i])
            return true;
    return false;
}

/* Idle connections must not keep a real request out, so the one that has idled longest goes. */
static bool make_room(grpc_server_t *server)
{
    int oldest = -1;
    for (int i = 0; i < server->client_count; i++)
        if (!has_requests(server->clients[i])
            && (oldest < 0
                || server->clients[i]->connection.last_sent
                       < server->clients[oldest]->connection.last_sent))
            oldest = i;
    if (server->client_count == MOST_CLIENTS && oldest >= 0)
        drop_client(server, oldest);
    return server->client_count < MOST_CLIENTS;
}

static void accept_client(grpc_server_t *server)
{
    /* cppcheck-suppress nullPointer ; the address is optional */
    int socket = accept4(server->socket, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket < 0)
        return;
    client_t *client = make_room(server) ? memory_zeroed(1, sizeof *client) : NULL;
    if (!client) {
        close(socket);
        return;
    }
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    server->clients[server->client_count++] = client;
    if (grpc_open(&client->connection, socket, true, REQUEST_MAX_BYTES) != TRAIN_OK)
        drop_client(server, server->client_count - 1);
}

static void terminate(grpc_server_t *server, const char *session_id)
{
    for (int i = 0; i < server->client_count; i++)
        for (request_t **request = server->clients[i]->requests;
             request < server->clients[i]->requests + GRPC_MOST_CALLS; request++)
            if (*request
                && text_equals(json_get_text((*request)->question, "name", NULL), session_id))
                atomic_store(&(*request)->is_cancelled, true);
}

/* Leaves *request NULL for a call that needs none. */
static train_status_t take_up(grpc_server_t *server, const grpc_call_t *call, request_t **request)
{
    proto_reader_t message, session_id;
    json_t *question = NULL;
    if (call->is_too_large)
        return FAIL(TRAIN_ERR_LIMIT, "a request may have %d bytes", REQUEST_MAX_BYTES);
    if (!grpc_received_message(call, &message))
        return FAIL(TRAIN_ERR_ARGUMENT, "expected one uncompressed message");
    if (atomic_load(&server->pool->job->is_closing))
        return FAIL(TRAIN_ERR_STATE, "the job is ending");
    if (text_equals(call->path, PROFILER_SERVICE "Terminate")) {
        if (rpc_text_decode(message, &session_id))
            terminate(server, rpc_text_copy(session_id).text);
        return TRAIN_OK;
    }
    TRY(text_equals(call->path, PROFILER_SERVICE "Profile")
            ? profile_to_request(server->pool->job, message, &question)
            : monitor_to_request(message, &question));
    return (*request = request_open(server->pool, handle_request, question)) ? TRAIN_OK
                                                                             : FAIL_MEMORY();
}

static bool is_offered(const char *path)
{
    return text_equals(path, PROFILER_SERVICE "Profile")
           || text_equals(path, PROFILER_SERVICE "Monitor")
           || text_equals(path, PROFILER_SERVICE "Terminate");
}

static void serve_call(grpc_server_t *server, grpc_connection_t *connection, grpc_call_t *call,
                       request_t **request)
{
    bool is_gone = call->is_closed || connection->is_broken;
    if (*request && is_gone)
        atomic_store(&(*request)->is_cancelled, true);
    if (*request && atomic_load(&(*request)->is_done)) {
        grpc_begin_message(call);
        train_status_t status = request_to_response(*request, &call->sending);
        if (!is_gone)
            grpc_respond(connection, call, grpc_code_for(status), train_last_error());
        request_close(*request);
        *request = NULL;
    }
    if (*request || (call->is_answered && !is_gone))
        return;
    if (is_gone) {
        grpc_release(call);
    } else if (!call->is_whole && !call->is_too_large) {
        connection->is_broken |= clock_now() - call->began > PATIENCE_S;
    } else if (!is_offered(call->path)) {
        grpc_respond(connection, call, GRPC_UNIMPLEMENTED,
                     "libtrain offers Profile, Terminate and Monitor");
    } else {
        grpc_begin_message(call);
        train_status_t status = take_up(server, call, request);
        if (!*request)
            grpc_respond(connection, call, grpc_code_for(status), train_last_error());
    }
}

void grpc_server_serve(grpc_server_t *server)
{
    if (!server)
        return;
    accept_client(server);
    double patience_s =
        atomic_load(&server->pool->job->is_closing) ? CLOSING_PATIENCE_S : PATIENCE_S;
    for (int i = server->client_count; i-- > 0;) {
        client_t *client = server->clients[i];
        grpc_connection_t *connection = &client->connection;
        grpc_move(connection);
        for (int call = 0; call < GRPC_MOST_CALLS; call++)
            if (connection->calls[call].stream)
                serve_call(server, connection, &connection->calls[call], &client->requests[call]);
        grpc_move(connection);
        if (!has_requests(client)
            && (connection->is_broken || clock_now() - connection->last_sent > patience_s))
            drop_client(server, i);
    }
}

bool grpc_server_is_idle(const grpc_server_t *server)
{
    for (int i = 0; server && i < server->client_count; i++) {
        const grpc_connection_t *connection = &server->clients[i]->connection;
        bool is_sending = connection->unsent.size;
        for (const grpc_call_t *call = connection->calls;
             call < connection->calls + GRPC_MOST_CALLS; call++)
            is_sending |= call->is_answered && call->sent < call->sending.size && !call->is_closed;
        if (is_sending || has_requests(server->clients[i]))
            return false;
    }
    return true;
}
