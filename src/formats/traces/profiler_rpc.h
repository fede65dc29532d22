/* The messages of TensorFlow's gRPC ProfilerService. */
#pragma once

#include "formats/protobuf.h"

#define PROFILER_SERVICE "/tensorflow.ProfilerService/"

/* A text of a message. A longer one is cut. */
typedef struct rpc_text {
    char text[4096];
} rpc_text_t;

typedef struct profile_request {
    uint64_t duration_ms;
    uint64_t start_unix_ns; /* 0 for now */
    uint64_t host_level, device_level, python_level;
    bool include_dataset_ops;
    rpc_text_t repository_root; /* LOGDIR/plugins/profile */
    rpc_text_t session_id, host_name;
} profile_request_t;

typedef struct monitor_request {
    uint64_t duration_ms, level;
    bool with_timestamp;
} monitor_request_t;

/* The decoders return false for a malformed message. */

void profile_request_encode(buffer_t *out, const profile_request_t *request);
bool profile_request_decode(proto_reader_t message, profile_request_t *request);
void monitor_request_encode(buffer_t *out, const monitor_request_t *request);
bool monitor_request_decode(proto_reader_t message, monitor_request_t *request);

/* Terminate's request, and Monitor's response, are one text. */
void rpc_text_encode(buffer_t *out, const char *text, size_t size);
bool rpc_text_decode(proto_reader_t message, proto_reader_t *text);
rpc_text_t rpc_text_copy(proto_reader_t text);

/* Profile's response is any number of files, which the client saves as HOST_NAME.NAME. */
void profile_response_add_file(buffer_t *out, const char *name, const void *data, size_t size);
/* False after the last. */
bool profile_response_next_file(proto_reader_t *message, rpc_text_t *name, proto_reader_t *data);
bool profile_response_is_empty(proto_reader_t message);
