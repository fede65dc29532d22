/* The collective part of creation. Only rank 0 reads settings or touches the storage; it tells the
 * others what it found. After every stage that can fail, the ranks agree on whether it did. */
#include "base/json.h"
#include "comm/comm.h"
#include "config/settings.h"
#include "platform/process.h"
#include "platform/resources.h"
#include "runtime/context.h"
#include "store/record/claim.h"
#include "store/record/failure.h"

#include <errno.h>
#include <stdio.h>

#define WAIT_FOR_SERVICE_S 0.02
#define WAIT_WHILE_PUMPING_S 0.0005

/* Only `ctx` is set on ranks other than 0. */
typedef struct startup {
    train_context_t *ctx;
    json_t *settings, *ranks, *manifest;
    trial_t *trial;
} startup_t;

static train_status_t claim_trial(startup_t *startup, const train_options_t *options)
{
    TRY(settings_for_library(options, &startup->settings));
    settings_warn(startup->settings);
    const json_t *settings = startup->settings;
    hex_id_t own_id = hex_id_random();
    bool existed;
    TRY(trial_claim(settings, program_invocation_short_name,
                    json_get_text(settings, "job_id", own_id.text), &startup->trial, &existed));
    if (!existed && json_get_bool(settings, "resume"))
        say("there is no trial to resume; starting %s", startup->trial->directory);

    json_t *command = process_command();
    train_status_t status = trial_begin_attempt(
        startup->trial, json_get_text(settings, "attempt_id", own_id.text), settings, command);
    json_decref(command);
    return status;
}

static train_status_t gather_ranks(startup_t *startup)
{
    train_context_t *ctx = startup->ctx;
    const layout_t *layout = &ctx->layout;
    json_t *own = json_pack("{si si si}", "rank", layout->rank, "local_rank", layout->local_rank,
                            "node_rank", layout->node_rank);
    ctx->own_resources = resources_describe();
    bool described = json_object_update(own, ctx->own_resources) == 0;
    train_status_t status = comm_gather_json(described ? own : NULL, &startup->ranks);
    json_decref(own);
    return status;
}

static json_t *describe_for_all(const startup_t *startup)
{
    const trial_t *trial = startup->trial;
    json_t *hosts = json_array(), *rank;
    size_t index;
    json_array_foreach (startup->ranks, index, rank)
        if (json_get_int(rank, "local_rank", -1) == 0)
            json_array_append_new(hosts, json_deep_copy(json_object_get(rank, "host")));
    path_t experiment_dir = path_parent(trial->directory);
    char *metadata = json_to_text(json_object_get(trial->record, "metadata"));
    json_t *from_root =
        json_pack("{ss so so so ss ss ss}", "attempt_id",
                  json_get_text(trial_attempt(trial->record), "id", ""), "settings",
                  json_deep_copy(startup->settings), "trial", trial_describe_claim(trial), "hosts",
                  hosts, "metadata", metadata, "experiment_dir", experiment_dir.text, "root",
                  path_parent(experiment_dir.text).text);
    free(metadata);
    return from_root;
}

static train_status_t adopt_from_root(train_context_t *ctx)
{
    const json_t *from_root = ctx->from_root, *own = ctx->own_resources;
    const json_t *host_list = json_object_get(from_root, "hosts");
    const char **hosts = memory_zeroed((size_t)ctx->layout.node_count, sizeof *hosts);
    ctx->resources = (train_resources_t){
        .host = json_get_text(own, "host", ""),
        .cpus = json_get_text(own, "cpus", ""),
        .gpus = json_get_text(own, "gpus", ""),
        .cpu_count = (int)json_get_int(own, "cpu_count", 0),
        .gpu_count = (int)json_get_int(own, "gpu_count", 0),
        .numa_node = (int)json_get_int(own, "numa_node", -1),
        .host_count = ctx->layout.node_count,
        .hosts = hosts,
    };
    if (!hosts || json_array_size(host_list) != (size_t)ctx->layout.node_count)
        return FAIL_MEMORY();
    for (int i = 0; i < ctx->layout.node_count; i++)
        hosts[i] = json_string_value(json_array_get(host_list, (size_t)i));

    ctx->settings = json_object_get(from_root, "settings");
    ctx->metadata = json_get_text(from_root, "metadata", "{}");
    ctx->storage.root = json_get_text(from_root, "root", "");
    ctx->storage.experiment_dir = json_get_text(from_root, "experiment_dir", "");
    ctx->storage.trial_dir = json_get_text(json_object_get(from_root, "trial"), "directory", "");
    ctx->saving.retention.keep = json_get_int(ctx->settings, "keep", 0);
    ctx->saving.retention.keep_by = json_get_text(ctx->settings, "keep_by", NULL);
    if (ctx->layout.rank == 0 && ctx->saving.retention.keep_by && !ctx->saving.retention.keep)
        say("--keep-by has no effect without --keep: every checkpoint is kept");
    return params_init(&ctx->params, ctx->settings);
}

static train_status_t start_writer(startup_t *startup)
{
    train_context_t *ctx = startup->ctx;
    trial_t *trial = startup->trial;
    json_t *attempt = trial_attempt(trial->record);
    if (json_object_set_new(attempt, "world_size", json_integer(ctx->layout.size))
        || json_object_set_new(attempt, "first_step", json_integer(ctx->first_step))
        || json_object_set_new(attempt, "checkpoint", json_text(ctx->storage.checkpoint_dir))
        || json_object_set_new(json_object_get(trial->record, "versions"), "mpi",
                               comm_library_version()))
        return FAIL_MEMORY();
    TRY(trial_set_ranks(trial, startup->ranks));
    TRY(requests_start_server(ctx, trial, startup->ranks));
    trial_files_setup_t setup = {
        trial,           ctx->names,        startup->settings, ctx->layout.size,
        ctx->first_step, startup->manifest, &ctx->referee};
    TRY(writer_start(&setup, &ctx->writer_changed, &ctx->pump.writer));
    startup->trial = NULL;
    return TRAIN_OK;
}

static double on_ring_full(void *data)
{
    train_context_t *ctx = data;
    if (comm_is_threaded() || !comm_is_mpi_thread(true)) {
        condition_signal(&ctx->shared->wake_service);
        return WAIT_FOR_SERVICE_S;
    }
    pump_run(&ctx->pump, DRIVER_PROGRAM);
    return WAIT_WHILE_PUMPING_S;
}

static train_status_t open_metric_path(train_context_t *ctx)
{
    if (!(ctx->names = names_create()))
        return FAIL_MEMORY();
    TRY(recorder_open(&ctx->recorder, ctx->names, ctx->first_step, on_ring_full, ctx));
    ctx->referee.rule = asha_from_settings(ctx->settings);
    const char *watched = ctx->referee.rule.metric;
    if (watched)
        TRY(names_intern(ctx->names, watched, strlen(watched), &ctx->recorder.watched));
    pump_t *pump = &ctx->pump;
    pump->layout = &ctx->layout;
    pump->names = ctx->names;
    pump->recorder = &ctx->recorder;
    pump->params = &ctx->params;
    pump->shared = ctx->shared;
    pump->writer_changed = &ctx->writer_changed;
    TRY(pump_open(pump, ctx->first_step));
    return service_start(ctx);
}

static void tell_wrapper_of_trial(const train_context_t *ctx)
{
    shared_status_t *shared = ctx->shared;
    shared->trial_dir = path_format("%s", ctx->storage.trial_dir);
    shared->writes_trial = ctx->layout.rank == 0;
    snprintf(shared->attempt_id, sizeof shared->attempt_id, "%s",
             json_get_text(ctx->from_root, "attempt_id", ""));
    atomic_store(&shared->has_trial, true);
    shared_status_notify(shared);
}

static train_status_t run_stages(startup_t *startup, const train_options_t *options)
{
    train_context_t *ctx = startup->ctx;
    bool is_root = ctx->layout.rank == 0;
    TRY(gather_ranks(startup));
    TRY(comm_agree(is_root ? claim_trial(startup, options) : TRAIN_OK));
    if (is_root)
        ctx->from_root = describe_for_all(startup);
    TRY(comm_broadcast_json(&ctx->from_root));
    TRY(comm_agree(adopt_from_root(ctx)));
    tell_wrapper_of_trial(ctx);

    TRY(context_find_checkpoint(ctx, startup->trial, &startup->manifest));
    TRY(comm_agree(open_metric_path(ctx)));
    /* Last, so that no later failure has a writer to stop. */
    TRY(comm_agree(is_root ? start_writer(startup) : TRAIN_OK));
    int64_t *reports = &ctx->referee.earlier_reports;
    return ctx->referee.rule.metric ? comm_broadcast(reports, sizeof *reports, 0) : TRAIN_OK;
}

static void record_failed_start(trial_t *trial)
{
    path_t cause = path_format("%s", train_last_error());
    json_t *failure = failure_create("exit", 0, host_name().text, -1);
    json_object_set_new(failure, "message", json_text(cause.text));
    trial_end_attempt(trial, "failed", failure);
    json_decref(failure);
    error_format("%s", cause.text);
}

train_status_t context_start(train_context_t *ctx, const train_options_t *options)
{
    startup_t startup = {.ctx = ctx};
    train_status_t status = run_stages(&startup, options);
    if (status == TRAIN_OK) {
        stopping_init(ctx);
        requests_prepare(ctx);
        service_start_sampling(ctx);
        atomic_store(&ctx->state, CONTEXT_RUNNING);
        condition_signal(&ctx->shared->wake_service);
    } else {
        service_stop(ctx);
        if (ctx->pump.desk)
            request_server_close(ctx->pump.desk);
        atomic_store(&ctx->recorder.open, false);
        if (startup.trial)
            record_failed_start(startup.trial);
    }
    trial_close(startup.trial);
    json_decref(startup.settings);
    json_decref(startup.ranks);
    json_decref(startup.manifest);
    return status;
}
