#include "formats/traces/profiler_rpc.h"
#include "profiler/trace_files.h"
#include "remote/server/grpc_server.h"

enum {
    LONGEST_MS = 60000,
    MOST_RESPONSE_BYTES = 256 << 20
};

static train_status_t check_duration(const char *what, uint64_t ms, uint64_t least)
{
    if (ms < least || ms > LONGEST_MS)
        return FAIL(TRAIN_ERR_ARGUMENT, "over gRPC, %s must be from %d to %d ms", what, (int)least,
                    LONGEST_MS);
    return TRAIN_OK;
}

static train_status_t malformed(void)
{
    return FAIL(TRAIN_ERR_ARGUMENT, "the request is malformed");
}

train_status_t profile_to_request(const job_facts_t *job, proto_reader_t message, json_t **request)
{
    profile_request_t wanted;
    if (!profile_request_decode(message, &wanted))
        return malformed();
    uint64_t now_ns = (uint64_t)clock_ns(CLOCK_REALTIME);
    uint64_t delay_ms =
        wanted.start_unix_ns > now_ns ? (wanted.start_unix_ns - now_ns) / 1000000 : 0;
    TRY(check_duration("the duration", wanted.duration_ms, 1));
    TRY(check_duration("the delay", delay_ms, 0));
    const char *root = wanted.repository_root.text;
    bool stays = *root == '/'
                 && text_equals(path_absolute(root).text,
                                path_join(job->trial_dir, PROFILES_DIRECTORY).text);
    *request = json_pack("{ss sf sf si sb so sb}", "command", "trace", "duration_s",
                         (double)wanted.duration_ms / 1e3, "delay_s", (double)delay_ms / 1e3,
                         "level", (int)MIN(wanted.host_level, SPAN_LEVEL_MAX), "with_input",
                         wanted.include_dataset_ops, "name", json_text(wanted.session_id.text),
                         "stays", stays);
    return *request ? TRAIN_OK : FAIL_MEMORY();
}

train_status_t monitor_to_request(proto_reader_t message, json_t **request)
{
    monitor_request_t wanted;
    if (!monitor_request_decode(message, &wanted))
        return malformed();
    TRY(check_duration("the duration", wanted.duration_ms, 1));
    *request = json_pack("{ss sf si sb}", "command", "monitor", "duration_s",
                         (double)wanted.duration_ms / 1e3, "level", wanted.level > 1 ? 2 : 1,
                         "timestamp", wanted.with_timestamp);
    return *request ? TRAIN_OK : FAIL_MEMORY();
}

static train_status_t add_files(const char *directory, buffer_t *response)
{
    strings_auto_t names = {0};
    buffer_auto_t contents = {0};
    train_status_t status = directory_list(directory, "", &names);
    for (size_t i = 0; status == TRAIN_OK && i < names.count; i++) {
        buffer_clear(&contents);
        status =
            file_load(path_join(directory, names.all[i]).text,
                      MOST_RESPONSE_BYTES - MIN(response->size, MOST_RESPONSE_BYTES), &contents);
        profile_response_add_file(response, names.all[i], contents.data, contents.size);
    }
    if (status == TRAIN_ERR_LIMIT)
        return FAIL(status,
                    "the trace is over %d MiB; name the trial's own directory as the log directory",
                    MOST_RESPONSE_BYTES >> 20);
    return status;
}

static void add_monitor_text(const request_t *request, buffer_t *response)
{
    buffer_auto_t text = {0}, safe = {0};
    monitor_describe(request->answer, json_get_bool(request->question, "timestamp"), &text);
    buffer_append_printable_lines(&safe, buffer_text(&text));
    rpc_text_encode(response, safe.data, safe.size);
    response->failed |= text.failed || safe.failed;
}

train_status_t request_to_response(const request_t *request, buffer_t *response)
{
    TRY(error_restore(&request->outcome));
    const char *directory = json_get_text(request->answer, "directory", NULL);
    if (!directory)
        add_monitor_text(request, response);
    if (!directory || json_get_bool(request->question, "stays"))
        return TRAIN_OK;
    train_status_t status = add_files(directory, response);
    path_discard(directory);
    return status;
}
