#include "remote/grpc/grpc.h"

static const struct {
    train_status_t status;
    grpc_code_t code;
} codes[] = {{TRAIN_OK, GRPC_OK},
             {TRAIN_ERR_ARGUMENT, GRPC_INVALID_ARGUMENT},
             {TRAIN_ERR_BUSY, GRPC_ALREADY_EXISTS},
             {TRAIN_ERR_LIMIT, GRPC_RESOURCE_EXHAUSTED},
             {TRAIN_ERR_STATE, GRPC_FAILED_PRECONDITION},
             {TRAIN_ERR_UNAVAILABLE, GRPC_UNAVAILABLE}};

grpc_code_t grpc_code_for(train_status_t status)
{
    for (size_t i = 0; i < COUNT_OF(codes); i++)
        if (codes[i].status == status)
            return codes[i].code;
    return GRPC_INTERNAL;
}

train_status_t grpc_code_to_status(grpc_code_t code)
{
    for (size_t i = 0; i < COUNT_OF(codes); i++)
        if (codes[i].code == code)
            return codes[i].status;
    return TRAIN_ERR_UNAVAILABLE;
}

void grpc_begin_message(grpc_call_t *call)
{
    buffer_clear(&call->sending);
    buffer_append(&call->sending, (char[GRPC_PREFIX_BYTES]){0}, GRPC_PREFIX_BYTES);
}

bool grpc_received_message(const grpc_call_t *call, proto_reader_t *message)
{
    const buffer_t *received = &call->received;
    if (received->failed || call->is_too_large || received->size < GRPC_PREFIX_BYTES
        || received->data[0])
        return false;
    *message =
        (proto_reader_t){received->data + GRPC_PREFIX_BYTES, received->data + received->size};
    return __builtin_bswap32((uint32_t)get_little_endian(received->data + 1, 4))
           == received->size - GRPC_PREFIX_BYTES;
}

void grpc_release(grpc_call_t *call)
{
    buffer_free(&call->received);
    buffer_free(&call->sending);
    *call = (grpc_call_t){0};
}

struct pollfd grpc_poll_entry(const grpc_connection_t *connection)
{
    /* A peer that does not read gets no more answers queued, not even to its pings. */
    return (struct pollfd){connection->is_broken ? -1 : connection->socket,
                           connection->unsent.size ? POLLOUT : POLLIN, 0};
}
