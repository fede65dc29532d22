#include "remote/client/grpc_client.h"

#include "config/values.h"
#include "formats/traces/profiler_rpc.h"
#include "remote/grpc/grpc.h"

#include <netdb.h>
#include <netinet/tcp.h>

#define SCHEME "grpc://"
#define CONNECT_WITHIN_MS 5000
/* A port whose process is stopped still accepts, but never sends its settings. */
#define GREETING_WITHIN_MS 5000

enum {
    MOST_RESPONSE_BYTES = 1 << 30
};

const char *grpc_plain_address(const char *address)
{
    address_t parts;
    address += text_starts_with(address, SCHEME) ? strlen(SCHEME) : 0;
    return address_parse(address, &parts) && *parts.host ? address : NULL;
}

static bool becomes_ready(int socket, short events, int timeout_ms)
{
    int ready;
    while ((ready = poll(&(struct pollfd){socket, events, 0}, 1, timeout_ms)) < 0
           && errno == EINTR) {
    }
    return ready > 0;
}

/* Returns the socket, or -1 with errno set. */
static int connect_to(const struct addrinfo *place)
{
    int descriptor = socket(place->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
        error = ETIMEDOUT;
    if (descriptor < 0)
        return -1;
    if (connect(descriptor, place->ai_addr, place->ai_addrlen) != 0 && errno != EINPROGRESS)
        error = errno;
    else if (becomes_ready(descriptor, POLLOUT, CONNECT_WITHIN_MS))
        getsockopt(descriptor, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    if (!error) {
        setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        return descriptor;
    }
    close(descriptor);
    errno = error;
    return -1;
}

static train_status_t open_socket(const char *text, int *socket)
{
    address_t address = {0};
    struct addrinfo *places;
    address_parse(text, &address);
    int error = getaddrinfo(address.host, address.port,
                            &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &places);
    if (error)
        return FAIL(TRAIN_ERR_UNAVAILABLE, "cannot find %s: %s", text, gai_strerror(error));
    for (const struct addrinfo *place = places; place && *socket < 0; place = place->ai_next)
        *socket = connect_to(place);
    error = errno;
    freeaddrinfo(places);
    return *socket < 0 ? FAIL(TRAIN_ERR_UNAVAILABLE, "cannot reach %s: %s", text, strerror(error))
                       : TRAIN_OK;
}

static train_status_t await_response(grpc_connection_t *connection, const char *address,
                                     double timeout_s, buffer_t *response)
{
    const grpc_call_t *call = &connection->calls[0];
    double deadline = clock_now() + timeout_s;
    while (!call->is_whole && !call->is_closed && !connection->is_broken) {
        if (clock_now() > deadline)
            return FAIL(TRAIN_ERR_UNAVAILABLE, "%s has not answered within %.0f s", address,
                        timeout_s);
        becomes_ready(connection->socket, grpc_poll_entry(connection).events, 100);
        grpc_move(connection);
    }
    proto_reader_t message;
    if (call->code > GRPC_OK)
        return FAIL(grpc_code_to_status(call->code), "%s: %s", address,
                    *call->text ? call->text : "it refused the request");
    if (call->code != GRPC_OK || !grpc_received_message(call, &message))
        return FAIL(TRAIN_ERR_UNAVAILABLE, "%s gave no whole gRPC answer", address);
    buffer_append(response, message.at, (size_t)(message.end - message.at));
    buffer_text(response);
    return response->failed ? FAIL_MEMORY() : TRAIN_OK;
}

train_status_t grpc_call_service(const char *address, const char *method, const buffer_t *request,
                                 double timeout_s, buffer_t *response)
{
    int socket = -1;
    if (request->failed)
        return FAIL_MEMORY();
    TRY(grpc_load());
    TRY(open_socket(address, &socket));
    grpc_connection_t connection;
    train_status_t status = grpc_open(&connection, socket, false, MOST_RESPONSE_BYTES);
    if (status == TRAIN_OK) {
        grpc_begin_message(&connection.calls[0]);
        buffer_append(&connection.calls[0].sending, request->data, request->size);
        grpc_request(&connection, address, path_format(PROFILER_SERVICE "%s", method).text);
        if (!grpc_send(&connection) || becomes_ready(socket, POLLIN, GREETING_WITHIN_MS))
            status = await_response(&connection, address, timeout_s, response);
        else
            status = FAIL(TRAIN_ERR_UNAVAILABLE, "%s does not answer: its process may be stopped",
                          address);
    }
    grpc_close(&connection);
    return status;
}
