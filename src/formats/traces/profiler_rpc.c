#include "formats/traces/profiler_rpc.h"

/* Field numbers. */
enum {
    PROFILE_DURATION = 1,
    PROFILE_TOOLS = 3,
    PROFILE_OPTIONS = 4,
    PROFILE_ROOT = 5,
    PROFILE_SESSION = 6,
    PROFILE_HOST = 7,
    OPTION_DATASET_OPS = 1,
    OPTION_HOST_LEVEL = 2,
    OPTION_DEVICE_LEVEL = 3,
    OPTION_PYTHON_LEVEL = 4,
    OPTION_VERSION = 5,
    OPTION_START = 8,
    OPTION_DURATION = 9,
    RESPONSE_FILE = 6,
    RESPONSE_IS_EMPTY = 7,
    FILE_NAME = 1,
    FILE_DATA = 2,
    MONITOR_DURATION = 1,
    MONITOR_LEVEL = 2,
    MONITOR_TIMESTAMP = 3,
    ONLY_TEXT = 1,
};

enum {
    DEFAULT_HOST_LEVEL = 2
};

/* The last such field, as protobuf has it, or an empty one. */
static proto_field_t find(proto_reader_t message, unsigned number)
{
    proto_field_t found = {0};
    for (proto_field_t field; proto_next(&message, &field);)
        found = field.number == number ? field : found;
    return found;
}

static bool is_well_formed(proto_reader_t message)
{
    for (proto_field_t field; proto_next(&message, &field);) {
    }
    return message.at == message.end;
}

rpc_text_t rpc_text_copy(proto_reader_t text)
{
    rpc_text_t copy = {""};
    if (text.at != text.end)
        memcpy(copy.text, text.at, MIN((size_t)(text.end - text.at), sizeof copy.text - 1));
    return copy;
}

void profile_request_encode(buffer_t *out, const profile_request_t *request)
{
    proto_int(out, PROFILE_DURATION, (int64_t)request->duration_ms);
    proto_text(out, PROFILE_TOOLS, "xplane.pb");
    size_t options = proto_begin(out, PROFILE_OPTIONS);
    proto_int(out, OPTION_DATASET_OPS, request->include_dataset_ops);
    proto_int(out, OPTION_HOST_LEVEL, (int64_t)request->host_level);
    proto_int(out, OPTION_DEVICE_LEVEL, (int64_t)request->device_level);
    proto_int(out, OPTION_PYTHON_LEVEL, (int64_t)request->python_level);
    proto_int(out, OPTION_VERSION, 1);
    proto_int(out, OPTION_START, (int64_t)request->start_unix_ns);
    proto_int(out, OPTION_DURATION, (int64_t)request->duration_ms); /* the one that servers obey */
    proto_end(out, options);
    proto_text(out, PROFILE_ROOT, request->repository_root.text);
    proto_text(out, PROFILE_SESSION, request->session_id.text);
    proto_text(out, PROFILE_HOST, request->host_name.text);
}

bool profile_request_decode(proto_reader_t message, profile_request_t *request)
{
    proto_reader_t options = find(message, PROFILE_OPTIONS).bytes;
    /* Only with a version does a level that is left out mean 0. */
    bool has_version = find(options, OPTION_VERSION).integer;
    uint64_t duration_ms = find(options, OPTION_DURATION).integer;
    request->duration_ms = duration_ms ? duration_ms : find(message, PROFILE_DURATION).integer;
    request->start_unix_ns = find(options, OPTION_START).integer;
    request->host_level =
        has_version ? find(options, OPTION_HOST_LEVEL).integer : DEFAULT_HOST_LEVEL;
    request->include_dataset_ops = !has_version || find(options, OPTION_DATASET_OPS).integer;
    request->repository_root = rpc_text_copy(find(message, PROFILE_ROOT).bytes);
    request->session_id = rpc_text_copy(find(message, PROFILE_SESSION).bytes);
    return is_well_formed(message) && is_well_formed(options);
}

void monitor_request_encode(buffer_t *out, const monitor_request_t *request)
{
    proto_int(out, MONITOR_DURATION, (int64_t)request->duration_ms);
    proto_int(out, MONITOR_LEVEL, (int64_t)request->level);
    proto_int(out, MONITOR_TIMESTAMP, request->with_timestamp);
}

bool monitor_request_decode(proto_reader_t message, monitor_request_t *request)
{
    *request = (monitor_request_t){find(message, MONITOR_DURATION).integer,
                                   find(message, MONITOR_LEVEL).integer,
                                   find(message, MONITOR_TIMESTAMP).integer};
    return is_well_formed(message);
}

void rpc_text_encode(buffer_t *out, const char *text, size_t size)
{
    proto_bytes(out, ONLY_TEXT, text, size);
}

bool rpc_text_decode(proto_reader_t message, proto_reader_t *text)
{
    *text = find(message, ONLY_TEXT).bytes;
    return is_well_formed(message);
}

void profile_response_add_file(buffer_t *out, const char *name, const void *data, size_t size)
{
    size_t file = proto_begin(out, RESPONSE_FILE);
    proto_text(out, FILE_NAME, name);
    proto_bytes(out, FILE_DATA, data, size);
    proto_end(out, file);
}

bool profile_response_next_file(proto_reader_t *message, rpc_text_t *name, proto_reader_t *data)
{
    for (proto_field_t field; proto_next(message, &field);) {
        if (field.number == RESPONSE_FILE) {
            *name = rpc_text_copy(find(field.bytes, FILE_NAME).bytes);
            *data = find(field.bytes, FILE_DATA).bytes;
            return true;
        }
    }
    return false;
}

bool profile_response_is_empty(proto_reader_t message)
{
    return find(message, RESPONSE_IS_EMPTY).integer;
}
