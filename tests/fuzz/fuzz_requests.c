/* What reaches a job from outside, as a request file, a gRPC message or bytes on its port; and what
 * a server sends back to our client. */
#include "base/json.h"
#include "formats/traces/profiler_rpc.h"
#include "remote/grpc/grpc.h"
#include "remote/server/grpc_server.h"
#include "support.h"

#include <sys/socket.h>
#include <unistd.h>

static void read_message(proto_reader_t message)
{
    json_t *profile = NULL, *monitor = NULL;
    if (profile_to_request(&(job_facts_t){.trial_dir = "/trial"}, message, &profile) == TRAIN_OK)
        trace_request_check(profile);
    monitor_to_request(message, &monitor);
    json_decref(profile);
    json_decref(monitor);

    proto_reader_t part;
    rpc_text_t name;
    if (rpc_text_decode(message, &part))
        rpc_text_copy(part);
    profile_response_is_empty(message);
    for (const char *end = message.end; profile_response_next_file(&message, &name, &part);)
        REQUIRE(part.at <= part.end && part.end <= end);
}

static void read_connection(const uint8_t *data, size_t size, bool is_server)
{
    int ends[2];
    grpc_connection_t connection = {0};
    REQUIRE(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends));
    REQUIRE(!grpc_open(&connection, ends[0], is_server, 256));
    if (!is_server) {
        grpc_begin_message(&connection.calls[0]);
        grpc_request(&connection, "host", PROFILER_SERVICE "Monitor");
        grpc_send(&connection);
    }
    REQUIRE(write(ends[1], data, size) >= 0);
    grpc_move(&connection);
    for (grpc_call_t *call = connection.calls; call < connection.calls + GRPC_MOST_CALLS; call++) {
        proto_reader_t message;
        if (call->is_whole && grpc_received_message(call, &message))
            read_message(message);
    }
    grpc_close(&connection);
    close(ends[1]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_t *request;
    if (json_parse_object((const char *)data, size, "it", &request) == TRAIN_OK) {
        trace_request_check(request);
        json_decref(request);
    }
    read_message((proto_reader_t){(const char *)data, (const char *)data + size});
    if (grpc_load() == TRAIN_OK) {
        read_connection(data, size, true);
        read_connection(data, size, false);
    }
    return 0;
}
