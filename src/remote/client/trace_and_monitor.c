/* train_trace and train_monitor. */
#include "formats/traces/profiler_rpc.h"
#include "platform/process.h"
#include "profiler/trace_files.h"
#include "remote/client/grpc_client.h"
#include "remote/server/request_files.h"

#define RETRY_AFTER_S 0.5
#define LEAST_TIMEOUT_S 60.0

enum {
    MOST_ADDRESSES = 256,
    MOST_FILE_BYTES = INT32_MAX
};

typedef struct order {
    const char *logdir;
    bool with_input;
    int duration_ms, attempts;
    train_profiler_options_t options;
    session_name_t session;
} order_t;

/* One of the servers, which are all asked at once. */
typedef struct target {
    const order_t *order;
    rpc_text_t address, host_name;
    pthread_t thread;
    bool has_thread;
    saved_error_t outcome;
} target_t;

static train_status_t not_an_address(const char *text)
{
    return FAIL(TRAIN_ERR_ARGUMENT, "\"%s\" is neither a trial's directory nor a HOST:PORT", text);
}

static bool should_retry(train_status_t status, int *attempts_left)
{
    if ((status != TRAIN_ERR_BUSY && status != TRAIN_ERR_UNAVAILABLE) || --*attempts_left <= 0)
        return false;
    clock_sleep(RETRY_AFTER_S);
    return true;
}

static train_status_t store(const char *directory, const char *name, const void *data, size_t size)
{
    TRY(directory_create(directory, false));
    return file_replace(path_join(directory, name).text, data, size, false);
}

static train_status_t copy_trace(const char *from, const char *logdir)
{
    path_t to = path_format("%s/" PROFILES_DIRECTORY "/%s", logdir, path_base_name(from));
    strings_auto_t names = {0};
    buffer_auto_t contents = {0};
    TRY(text_equals(from, to.text) ? TRAIN_OK : directory_list(from, "", &names));
    for (size_t i = 0; i < names.count; buffer_clear(&contents), i++) {
        TRY(file_load(path_join(from, names.all[i]).text, MOST_FILE_BYTES, &contents));
        TRY(store(to.text, names.all[i], contents.data, contents.size));
    }
    return TRAIN_OK;
}

static train_status_t trace_trial(const char *trial_dir, const order_t *order)
{
    const train_profiler_options_t *options = &order->options;
    trace_setup_t setup = options_to_setup(options);
    json_auto_t *summary = NULL;
    train_status_t status;
    int attempts_left = order->attempts;
    do {
        status =
            request_by_file(trial_dir,
                            json_pack("{ss sf sf si sb so sI ss}", "command", "trace", "duration_s",
                                      order->duration_ms / 1e3, "delay_s", options->delay_ms / 1e3,
                                      "level", setup.level, "with_input", order->with_input,
                                      "ranks", json_text(options->ranks), "buffer_bytes",
                                      (json_int_t)setup.buffer_bytes, "name", order->session.text),
                            NULL, &summary);
    } while (should_retry(status, &attempts_left));
    TRY(status);
    return order->logdir ? copy_trace(json_get_text(summary, "directory", ""), order->logdir)
                         : TRAIN_OK;
}

/* A TensorFlow server sends none: it writes its file itself, where the request said. */
static train_status_t save_files(const profile_request_t *request, proto_reader_t response)
{
    path_t directory = path_join(request->repository_root.text, request->session_id.text);
    rpc_text_t name;
    for (proto_reader_t data; profile_response_next_file(&response, &name, &data);) {
        char safe[NAME_MAX - 16];
        text_file_name(safe, sizeof safe,
                       path_format("%s.%s", request->host_name.text, name.text).text);
        TRY(store(directory.text, safe, data.at, (size_t)(data.end - data.at)));
    }
    return TRAIN_OK;
}

static train_status_t trace_server(const target_t *target)
{
    const order_t *order = target->order;
    const train_profiler_options_t *options = &order->options;
    profile_request_t request = {(uint64_t)order->duration_ms,
                                 (uint64_t)clock_ns(CLOCK_REALTIME)
                                     + (uint64_t)options->delay_ms * 1000000,
                                 (uint64_t)options->host_tracer_level,
                                 (uint64_t)options->device_tracer_level,
                                 (uint64_t)options->python_tracer_level,
                                 order->with_input,
                                 .host_name = target->host_name};
    snprintf(request.repository_root.text, sizeof request.repository_root.text,
             "%.4000s/" PROFILES_DIRECTORY, order->logdir);
    snprintf(request.session_id.text, sizeof request.session_id.text, "%s", order->session.text);
    buffer_auto_t message = {0}, response = {0};
    profile_request_encode(&message, &request);
    double timeout_s = options->delay_ms / 1e3 + MAX(order->duration_ms / 500.0, LEAST_TIMEOUT_S);
    TRY(grpc_call_service(target->address.text, "Profile", &message, timeout_s, &response));
    proto_reader_t reader = {response.data, response.data + response.size};
    if (profile_response_is_empty(reader))
        return FAIL(TRAIN_ERR_UNAVAILABLE, "%s recorded no event", target->address.text);
    return save_files(&request, reader);
}

static void *trace_target(void *data)
{
    target_t *target = data;
    int attempts_left = target->order->attempts;
    do
        target->outcome = error_save(trace_server(target));
    while (should_retry(target->outcome.status, &attempts_left));
    return NULL;
}

/* Moves past the next of a list's items. */
static rpc_text_t next_item(const char **list)
{
    size_t length = strcspn(*list, ",");
    rpc_text_t item = rpc_text_copy((proto_reader_t){*list, *list + length});
    *list += length + ((*list)[length] == ',');
    return item;
}

static train_status_t read_targets(const char *addresses, const order_t *order, target_t *targets,
                                   size_t count)
{
    const char *names = order->options.override_hostnames ? order->options.override_hostnames : "";
    for (target_t *target = targets; target < targets + count; target++) {
        rpc_text_t given = next_item(&addresses), name = next_item(&names);
        const char *plain = grpc_plain_address(given.text);
        if (!plain)
            return not_an_address(given.text);
        target->order = order;
        snprintf(target->address.text, sizeof target->address.text, "%s", plain);
        target->host_name = *name.text ? name : target->address;
    }
    return order->logdir ? TRAIN_OK
                         : FAIL(TRAIN_ERR_ARGUMENT, "a trace of HOST:PORT needs a log directory");
}

static train_status_t run_targets(target_t *targets, size_t count)
{
    for (size_t i = 1; i < count; i++)
        targets[i].has_thread =
            thread_start(&targets[i].thread, "trace", trace_target, &targets[i]) == TRAIN_OK;
    bool any = false;
    for (target_t *target = targets; target < targets + count; target++) {
        if (target->has_thread)
            pthread_join(target->thread, NULL);
        else
            trace_target(target);
        any |= target->outcome.status == TRAIN_OK;
    }
    for (const target_t *target = targets + !any; target < targets + count; target++)
        if (target->outcome.status != TRAIN_OK)
            say("%s", target->outcome.text);
    return any ? TRAIN_OK : error_restore(&targets->outcome);
}

static train_status_t trace_servers(const char *addresses, const order_t *order)
{
    size_t count = 1;
    for (const char *at = addresses; (at = strchr(at, ',')); at++)
        count++;
    if (count > MOST_ADDRESSES)
        return FAIL(TRAIN_ERR_LIMIT, "a trace may have %d addresses", MOST_ADDRESSES);
    AUTO_FREE target_t *targets = memory_zeroed(count, sizeof *targets);
    TRY(targets ? read_targets(addresses, order, targets, count) : FAIL_MEMORY());
    return run_targets(targets, count);
}

static train_status_t check_request(const char *address, int duration_ms)
{
    if (!address)
        return FAIL(TRAIN_ERR_ARGUMENT, "the address is NULL");
    return duration_ms > 0 ? TRAIN_OK
                           : FAIL(TRAIN_ERR_ARGUMENT, "duration_ms must be greater than zero");
}

train_status_t train_trace(const char *service_addr, const char *logdir, const char *worker_list,
                           bool include_dataset_ops, int duration_ms, int num_tracing_attempts,
                           const train_profiler_options_t *options)
{
    const char *address = worker_list && *worker_list ? worker_list : service_addr;
    path_t absolute = path_absolute(logdir ? logdir : "");
    order_t order = {logdir && *logdir ? absolute.text : NULL, include_dataset_ops, duration_ms,
                     .attempts = num_tracing_attempts};
    TRY(error_report(check_request(address, duration_ms)));
    TRY(error_report(options_read(options, &order.options)));
    TRY(error_report(path_refuse_url(logdir ? logdir : "", "train_trace")));
    order.session = session_name(order.options.session_id);
    return error_report(
        (path_is_directory(address) ? trace_trial : trace_servers)(address, &order));
}

static train_status_t monitor_trial(const char *trial_dir, const monitor_request_t *request,
                                    buffer_t *text)
{
    json_auto_t *answer = NULL;
    TRY(request_by_file(trial_dir,
                        json_pack("{ss sf si}", "command", "monitor", "duration_s",
                                  (double)request->duration_ms / 1e3, "level", (int)request->level),
                        NULL, &answer));
    monitor_describe(answer, request->with_timestamp, text);
    return TRAIN_OK;
}

static train_status_t monitor_server(const char *address, const monitor_request_t *request,
                                     buffer_t *text)
{
    if (!grpc_plain_address(address))
        return not_an_address(address);
    buffer_auto_t message = {0}, response = {0};
    proto_reader_t data;
    monitor_request_encode(&message, request);
    TRY(grpc_call_service(grpc_plain_address(address), "Monitor", &message,
                          (double)request->duration_ms / 1e3 + LEAST_TIMEOUT_S, &response));
    if (!rpc_text_decode((proto_reader_t){response.data, response.data + response.size}, &data))
        return FAIL(TRAIN_ERR_FORMAT, "%s gave a malformed answer", address);
    buffer_append(text, data.at, data.at ? (size_t)(data.end - data.at) : 0);
    return TRAIN_OK;
}

train_status_t train_monitor(const char *service_addr, int duration_ms, int monitoring_level,
                             bool display_timestamp, char **text)
{
    if (text)
        *text = NULL;
    if (!text || monitoring_level < 1 || monitoring_level > 2)
        return error_report(FAIL(
            TRAIN_ERR_ARGUMENT, "train_monitor needs a level of 1 or 2, and a place for its text"));
    TRY(error_report(check_request(service_addr, duration_ms)));
    monitor_request_t request = {(uint64_t)duration_ms, (uint64_t)monitoring_level,
                                 display_timestamp};
    buffer_auto_t raw = {0}, safe = {0};
    train_status_t status = (path_is_directory(service_addr) ? monitor_trial : monitor_server)(
        service_addr, &request, &raw);
    buffer_append_printable_lines(&safe, buffer_text(&raw));
    if (status == TRAIN_OK && (raw.failed || !(*text = buffer_take(&safe))))
        status = FAIL_MEMORY();
    return error_report(status);
}
