/* The part of grpc.h that libnghttp2 does. */
#include "remote/grpc/grpc.h"

#include "base/libraries/private_library.h"

#ifdef TRAIN_HAVE_NGHTTP2

#include <nghttp2/nghttp2.h>
#include <sys/socket.h>

#define LIBRARY "libnghttp2.so.14"

enum {
    BLOCK_BYTES = 64 << 10,
    BLOCKS_PER_MOVE = 16
};

#define FUNCTIONS(each) \
    each(session_callbacks_new) each(session_callbacks_del) \
        each(session_callbacks_set_on_begin_headers_callback) \
            each(session_callbacks_set_on_header_callback) \
                each(session_callbacks_set_on_data_chunk_recv_callback) \
                    each(session_callbacks_set_on_frame_recv_callback) \
                        each(session_callbacks_set_on_stream_close_callback) \
                            each(session_server_new) each(session_client_new) each(session_del) \
                                each(session_mem_recv) each(session_mem_send) \
                                    each(session_want_read) each(session_want_write) \
                                        each(submit_settings) each(submit_request) \
                                            each(submit_response) each(submit_trailer)

#define DECLARE(name) __typeof__(nghttp2_##name) *(name);
#define ENTRY(name) {"nghttp2_" #name, (void *)&h2.name},

static struct {
    FUNCTIONS(DECLARE)
} h2;
static bool is_loaded;

static void load_library(void)
{
    static const library_function_t functions[] = {FUNCTIONS(ENTRY)};
    is_loaded = private_library_load(LIBRARY, NULL, functions, COUNT_OF(functions));
}

train_status_t grpc_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_library);
    return is_loaded
               ? TRAIN_OK
               : FAIL(TRAIN_ERR_UNAVAILABLE, "gRPC needs " LIBRARY ", which is not installed");
}

static grpc_call_t *find_call(grpc_connection_t *connection, int32_t stream)
{
    for (int i = 0; i < GRPC_MOST_CALLS; i++)
        if (connection->calls[i].stream == stream)
            return &connection->calls[i];
    return NULL;
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *data)
{
    (void)session;
    grpc_connection_t *connection = data;
    if (frame->hd.type != NGHTTP2_HEADERS || frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;
    grpc_call_t *call = find_call(connection, 0);
    if (!call)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    *call = (grpc_call_t){frame->hd.stream_id, clock_now(), .code = GRPC_NO_CODE};
    return 0;
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                     void *data)
{
    (void)session, (void)name_size, (void)value_size, (void)flags;
    grpc_call_t *call = find_call(data, frame->hd.stream_id);
    const char *key = (const char *)name, *text = (const char *)value;
    int64_t code;
    if (call && text_equals(key, ":path"))
        snprintf(call->path, sizeof call->path, "%s", text);
    if (call && text_equals(key, "grpc-status") && text_to_int(text, &code))
        call->code = code >= 0 && code <= GRPC_UNAVAILABLE ? (grpc_code_t)code : GRPC_INTERNAL;
    if (call && text_equals(key, "grpc-message")) {
        snprintf(call->text, sizeof call->text, "%s", text);
        text_percent_decode(call->text);
    }
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream, const uint8_t *bytes,
                   size_t size, void *data)
{
    (void)session, (void)flags;
    grpc_connection_t *connection = data;
    grpc_call_t *call = find_call(connection, stream);
    if (call
        && !(call->is_too_large |=
             call->received.size + size > GRPC_PREFIX_BYTES + connection->most_bytes))
        buffer_append(&call->received, bytes, size);
    return 0;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *data)
{
    (void)session;
    bool may_end = frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA;
    grpc_call_t *call = may_end ? find_call(data, frame->hd.stream_id) : NULL;
    if (call && frame->hd.flags & NGHTTP2_FLAG_END_STREAM)
        call->is_whole = true;
    return 0;
}

static int on_stream_close(nghttp2_session *session, int32_t stream, uint32_t error, void *data)
{
    (void)session, (void)error;
    grpc_call_t *call = find_call(data, stream);
    if (call)
        call->is_closed = true;
    return 0;
}

train_status_t grpc_open(grpc_connection_t *connection, int socket, bool is_server,
                         size_t most_bytes)
{
    *connection =
        (grpc_connection_t){socket, is_server, .most_bytes = most_bytes, .last_sent = clock_now()};
    nghttp2_session_callbacks *callbacks;
    nghttp2_session *session = NULL;
    if (h2.session_callbacks_new(&callbacks) != 0)
        return FAIL_MEMORY();
    h2.session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
    h2.session_callbacks_set_on_header_callback(callbacks, on_header);
    h2.session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    h2.session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    h2.session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);
    int failed = (is_server ? h2.session_server_new : h2.session_client_new)(&session, callbacks,
                                                                             connection);
    h2.session_callbacks_del(callbacks);
    connection->session = failed ? NULL : session;
    /* A client sends no request until it has had the server's settings. */
    nghttp2_settings_entry setting = {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, GRPC_MOST_CALLS};
    return failed || h2.submit_settings(session, NGHTTP2_FLAG_NONE, &setting, 1) ? FAIL_MEMORY()
                                                                                 : TRAIN_OK;
}

void grpc_close(grpc_connection_t *connection)
{
    if (connection->session)
        h2.session_del(connection->session);
    for (int i = 0; i < GRPC_MOST_CALLS; i++)
        grpc_release(&connection->calls[i]);
    buffer_free(&connection->unsent);
    close(connection->socket);
}

static bool is_fatal(ssize_t result)
{
    return result < 0 && errno != EAGAIN && errno != EINTR;
}

/* Returns true if it may have more to send. */
static bool send_block(grpc_connection_t *connection)
{
    buffer_t *unsent = &connection->unsent;
    const uint8_t *bytes;
    ssize_t size = 0;
    while (unsent->size < BLOCK_BYTES
           && (size = h2.session_mem_send(connection->session, &bytes)) > 0)
        buffer_append(unsent, bytes, (size_t)size);
    ssize_t sent =
        unsent->size ? send(connection->socket, unsent->data, unsent->size, MSG_NOSIGNAL) : 0;
    connection->is_broken |= size < 0 || unsent->failed || is_fatal(sent);
    if (sent <= 0)
        return false;
    buffer_drop_front(unsent, (size_t)sent);
    return true;
}

bool grpc_send(grpc_connection_t *connection)
{
    while (!connection->is_broken && send_block(connection)) {
    }
    return !connection->is_broken && !connection->unsent.size;
}

void grpc_move(grpc_connection_t *connection)
{
    for (int i = 0; grpc_send(connection) && i < BLOCKS_PER_MOVE; i++) {
        uint8_t block[BLOCK_BYTES / 4];
        ssize_t got = recv(connection->socket, block, sizeof block, 0);
        connection->is_broken |=
            got == 0 || is_fatal(got)
            || (got > 0 && h2.session_mem_recv(connection->session, block, (size_t)got) < 0)
            || (!h2.session_want_read(connection->session)
                && !h2.session_want_write(connection->session));
        if (got <= 0)
            return;
    }
}

static nghttp2_nv header(const char *name, const char *value)
{
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value),
                        NGHTTP2_NV_FLAG_NONE};
}

static ssize_t read_message(nghttp2_session *session, int32_t stream, uint8_t *out, size_t room,
                            uint32_t *flags, nghttp2_data_source *source, void *data)
{
    grpc_connection_t *connection = data;
    grpc_call_t *call = source->ptr;
    size_t size = MIN(room, call->sending.size - call->sent);
    memcpy(out, call->sending.data + call->sent, size);
    connection->last_sent = clock_now();
    if ((call->sent += size) < call->sending.size)
        return (ssize_t)size;
    *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (connection->is_server) {
        nghttp2_nv trailer = header("grpc-status", "0");
        *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
        connection->is_broken |= h2.submit_trailer(session, stream, &trailer, 1) != 0;
    }
    return (ssize_t)size;
}

static nghttp2_data_provider end_message(grpc_call_t *call)
{
    put_little_endian(call->sending.data + 1,
                      __builtin_bswap32((uint32_t)(call->sending.size - GRPC_PREFIX_BYTES)), 4);
    return (nghttp2_data_provider){{.ptr = call}, read_message};
}

void grpc_request(grpc_connection_t *connection, const char *authority, const char *path)
{
    grpc_call_t *call = &connection->calls[0];
    nghttp2_nv headers[] = {header(":method", "POST"), header(":scheme", "http"),
                            header(":path", path),     header(":authority", authority),
                            header("te", "trailers"),  header("content-type", "application/grpc")};
    call->code = GRPC_NO_CODE;
    if ((connection->is_broken |= call->sending.failed))
        return;
    nghttp2_data_provider body = end_message(call);
    call->stream =
        h2.submit_request(connection->session, NULL, headers, COUNT_OF(headers), &body, NULL);
    connection->is_broken |= call->stream < 0;
}

void grpc_respond(grpc_connection_t *connection, grpc_call_t *call, grpc_code_t code,
                  const char *text)
{
    if (code == GRPC_OK && call->sending.failed) {
        code = GRPC_INTERNAL;
        text = "out of memory";
    }
    char number[NUMBER_ROOM];
    *number_format_int(number, code) = '\0';
    buffer_auto_t encoded = {0};
    buffer_append_percent_encoded(&encoded, code == GRPC_OK ? "" : text, " ,.:;/-_");
    nghttp2_nv headers[] = {header(":status", "200"), header("content-type", "application/grpc"),
                            header("grpc-status", number),
                            header("grpc-message", buffer_text(&encoded))};
    nghttp2_data_provider body = code == GRPC_OK ? end_message(call) : (nghttp2_data_provider){0};
    call->is_answered = true;
    connection->last_sent = clock_now();
    connection->is_broken |=
        h2.submit_response(connection->session, call->stream, headers,
                           code == GRPC_OK ? 2 : COUNT_OF(headers), code == GRPC_OK ? &body : NULL)
        != 0;
}

#else

train_status_t grpc_load(void)
{
    return FAIL(TRAIN_ERR_UNAVAILABLE, "gRPC needs a libtrain that was built with libnghttp2");
}

/* Nothing gets past that failure to call these. */

train_status_t grpc_open(grpc_connection_t *connection, int socket, bool is_server,
                         size_t most_bytes)
{
    (void)connection, (void)socket, (void)is_server, (void)most_bytes;
    return grpc_load();
}

void grpc_close(grpc_connection_t *connection)
{
    (void)connection;
}

bool grpc_send(grpc_connection_t *connection)
{
    (void)connection;
    return false;
}

void grpc_move(grpc_connection_t *connection)
{
    (void)connection;
}

void grpc_request(grpc_connection_t *connection, const char *authority, const char *path)
{
    (void)connection, (void)authority, (void)path;
}

void grpc_respond(grpc_connection_t *connection, grpc_call_t *call, grpc_code_t code,
                  const char *text)
{
    (void)connection, (void)call, (void)code, (void)text;
}

#endif
