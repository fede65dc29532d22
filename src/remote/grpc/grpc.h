/* Unary gRPC calls over cleartext HTTP/2, for a server or a client. It never blocks. libnghttp2 is
 * loaded on first use, so that no program has to link it. */
#pragma once

#include "formats/protobuf.h"

#include <poll.h>

enum {
    GRPC_MOST_CALLS = 4,  /* on one connection */
    GRPC_PREFIX_BYTES = 5 /* before a message: whether it is compressed, and its length */
};

typedef enum grpc_code {
    GRPC_NO_CODE = -1,
    GRPC_OK = 0,
    GRPC_INVALID_ARGUMENT = 3,
    GRPC_ALREADY_EXISTS = 6,
    GRPC_RESOURCE_EXHAUSTED = 8,
    GRPC_FAILED_PRECONDITION = 9,
    GRPC_UNIMPLEMENTED = 12,
    GRPC_INTERNAL = 13,
    GRPC_UNAVAILABLE = 14,
} grpc_code_t;

grpc_code_t grpc_code_for(train_status_t status);
train_status_t grpc_code_to_status(grpc_code_t code);

typedef struct grpc_call {
    int32_t stream; /* 0 for a free slot */
    double began;
    char path[80];
    buffer_t received;
    bool is_whole;     /* the peer has sent all that it will */
    bool is_too_large; /* and some of it was thrown away */
    bool is_closed;    /* nothing more can be sent */
    bool is_answered;
    grpc_code_t code;
    char text[ERROR_TEXT_SIZE];
    buffer_t sending;
    size_t sent;
} grpc_call_t;

typedef struct grpc_connection {
    int socket;
    bool is_server, is_broken;
    size_t most_bytes; /* of a message that it receives */
    double last_sent;
    void *session;
    buffer_t unsent;
    grpc_call_t calls[GRPC_MOST_CALLS];
} grpc_connection_t;

/* TRAIN_ERR_UNAVAILABLE without libnghttp2. */
train_status_t grpc_load(void);

/* Takes the socket, which must not block. Close it whether or not this fails. */
train_status_t grpc_open(grpc_connection_t *connection, int socket, bool is_server,
                         size_t most_bytes);
void grpc_close(grpc_connection_t *connection);

struct pollfd grpc_poll_entry(const grpc_connection_t *connection);
/* Writes what it can, and returns true if that was everything. */
bool grpc_send(grpc_connection_t *connection);
/* Reads and writes what it can. */
void grpc_move(grpc_connection_t *connection);

/* Starts a message in call->sending, to which the caller appends. */
void grpc_begin_message(grpc_call_t *call);
/* False unless it received exactly one whole message. */
bool grpc_received_message(const grpc_call_t *call, proto_reader_t *message);

/* A client's one call is calls[0]. */
void grpc_request(grpc_connection_t *connection, const char *authority, const char *path);
/* With GRPC_OK it sends the message, and otherwise the text. */
void grpc_respond(grpc_connection_t *connection, grpc_call_t *call, grpc_code_t code,
                  const char *text);
/* Frees the slot of a call that is closed. */
void grpc_release(grpc_call_t *call);
