/* The collective part of creation. Only rank 0 reads settings or touches the storage; it tells the
 * others what it found. After every stage that can fail, the ranks agree on whether it did. */
#include "comm/comm.h"
#include "config/recorded.h"
#include "config/table.h"
#include "runtime/context.h"
#include "runtime/resources.h"
#include "store/choice/claim.h"
#include "store/record/attempts.h"

#define WAIT_FOR_SERVICE_S 0.02
#define TRAINRUN_FOLLOWS_WITHIN_S 10.0 /* to a trial that the program's options have chosen */
#define WAIT_WHILE_RUNNING_LOOP_S 0.0005

/* Only `ctx` is set on ranks other than 0. */
typedef struct startup {
    train_context_t *ctx;
    settings_t settings;
    launch_spec_t launch;
    json_t *ranks;
    trial_t *trial;
    bool has_attempt;
} startup_t;

static const field_t facts_fields[] = {
    {FIELD(start_facts_t, launch)},
    {NESTED(FIELD_OBJECT, start_facts_t, trial, trial_address_schema)},
    {FIELD(start_facts_t, hosts)},
    {FIELD(start_facts_t, attempt_id)},
    {FIELD(start_facts_t, metadata)},
    {FIELD(start_facts_t, experiment_dir)},
    {FIELD(start_facts_t, root)},
    {FIELD(start_facts_t, snapshots_in)},
    {NESTED(FIELD_LIST, start_facts_t, skips, skip_schema)},
    {0},
};
static const schema_t facts_schema = {sizeof(start_facts_t), facts_fields};

static train_status_t read_settings(startup_t *startup, const train_options_t *options)
{
    const char *text = getenv(LAUNCH_VARIABLE);
    json_auto_t *passed = NULL;
    if (text)
        TRY(json_parse_object(text, strlen(text), LAUNCH_VARIABLE, &passed));
    train_status_t status = schema_read(&launch_spec_schema, &startup->launch, passed);
    TRY(status);
    TRY(settings_resolve(startup->launch.source, options, false, &startup->settings));
    settings_warn(&startup->settings);
    if (startup->settings.scan.count && json_object_get(startup->launch.source, "scan"))
        return FAIL(TRAIN_ERR_SETTING, "--scan is for a program that does not use libtrain. Leave "
                                       "it out, and log those numbers with train_log");
    return TRAIN_OK;
}

/* Only here, where it is certain which trial this is, does the program get what that keeps. */
static train_status_t begin_attempt(startup_t *startup, const char *attempt_id,
                                    char *const *command)
{
    trial_t *trial = startup->trial;
    json_auto_t *in_force = NULL;
    TRY(trial_compose_settings(trial, attempt_id, &startup->settings, &in_force));
    TRY(trial_begin_attempt(trial, attempt_id, &startup->settings, command));
    startup->has_attempt = true;
    TRY(attempts_record_build(&trial->record));
    TRY(trial_record_settings(trial, &startup->settings));
    TRY(settings_take_recorded_keep(&startup->settings, in_force));
    return settings_take_recorded_params(&startup->settings, in_force);
}

static train_status_t claim_trial(startup_t *startup, const train_options_t *options)
{
    const launch_spec_t *launch = &startup->launch;
    hex_id_t own_id = hex_id_random();
    strings_auto_t command = {0};
    TRY(read_settings(startup, options));
    TRY(process_command(&command));
    secrets_note_command(command.all);
    AUTO(claim_free)
    claim_t claim = {&startup->settings, launch, program_invocation_short_name, command.all,
                     .job = launch->job_id ? launch->job_id : own_id.text};
    TRY(trial_claim(&claim, &startup->trial));
    for (size_t i = 0; i < claim.notes.count; i++)
        say("%s%s%s", i + 1 < claim.notes.count ? "" : startup->trial->directory,
            i + 1 < claim.notes.count ? "" : ": ", claim.notes.all[i]);
    TRY(parent_adopt(startup->trial, &startup->settings, &claim.parent));
    return begin_attempt(startup, launch->attempt_id ? launch->attempt_id : own_id.text,
                         command.all);
}

static train_status_t gather_ranks(startup_t *startup)
{
    train_context_t *ctx = startup->ctx;
    const layout_t *layout = &ctx->layout;
    json_auto_t *own = json_pack("{si si si}", "rank", layout->rank, "local_rank",
                                 layout->local_rank, "node_rank", layout->node_rank);
    ctx->own_resources = resources_describe();
    bool described = json_object_update(own, ctx->own_resources) == 0;
    return comm_gather_json(described ? own : NULL, &startup->ranks);
}

static json_t *describe_for_all(const startup_t *startup)
{
    const trial_t *trial = startup->trial;
    trial_address_t address = trial_address(trial);
    path_t experiment_dir = path_parent(trial->directory), root = path_parent(experiment_dir.text);
    start_facts_t facts = {.launch = launch_to_json(&startup->settings, &startup->launch),
                           .trial = &address,
                           .attempt_id = record_last_attempt(&trial->record)->id,
                           .metadata =
                               json_to_text(startup->settings.metadata ? startup->settings.metadata
                                                                       : trial->record.metadata),
                           .experiment_dir = experiment_dir.text,
                           .root = root.text,
                           .snapshots_in = trial->record.snapshots_in,
                           .skips = trial->record.skips};
    bool is_whole = facts.launch && facts.metadata;
    FOR_EACH_ITEM (startup->ranks, index, rank)
        if (json_get_int(rank, "local_rank", -1) == 0)
            is_whole = is_whole && strings_add(&facts.hosts, "%s", json_get_text(rank, "host", ""));

    json_t *object = is_whole ? schema_to_json(&facts_schema, &facts) : NULL;
    json_decref(facts.launch);
    strings_free(&facts.hosts);
    free(facts.metadata);
    return object;
}

static train_status_t adopt(train_context_t *ctx, const json_t *from_root)
{
    const start_facts_t *facts = &ctx->facts;
    const json_t *own = ctx->own_resources;
    TRY(schema_read(&facts_schema, &ctx->facts, from_root));
    TRY(launch_from_json(facts->launch, &ctx->settings, &ctx->launch));
    ctx->resources = (train_resources_t){
        .host = json_get_text(own, "host", ""),
        .cpus = json_get_text(own, "cpus", ""),
        .gpus = json_get_text(own, "gpus", ""),
        .cpu_count = (int)json_get_int(own, "cpu_count", 0),
        .gpu_count = (int)json_get_int(own, "gpu_count", 0),
        .numa_node = (int)json_get_int(own, "numa_node", -1),
        .host_count = (int)facts->hosts.count,
        .hosts = (const char *const *)facts->hosts.all,
    };
    ctx->storage =
        (train_storage_t){facts->root, facts->experiment_dir, facts->trial->directory, NULL};
    publisher_init(&ctx->publisher, ctx->storage.trial_dir, retention_of(&ctx->settings));
    ctx->publisher.store.trash = (trash_t){stopping_is_in_grace_period, .data = ctx};
    if (ctx->layout.rank == 0 && ctx->settings.keep_by && !ctx->publisher.retention.keep)
        say("--keep-by has no effect without --keep: every checkpoint is kept");
    TRY(params_init(&ctx->params, &ctx->settings));
    return params_note_used(&ctx->params, ctx->launch.used_params);
}

static train_status_t share_facts(const startup_t *startup)
{
    json_auto_t *facts = startup->trial ? describe_for_all(startup) : NULL;
    TRY(team_broadcast_json(&startup->ctx->team, &facts));
    return comm_agree(adopt(startup->ctx, facts));
}

/* Only a trainrun that starts the ranks runs anything beside them, and gives the job an id. */
static bool trainrun_acts_on(const startup_t *startup, const char *key)
{
    return startup->launch.job_id && json_object_get(startup->launch.source, key);
}

static void warn_if_unserved(const startup_t *startup, const char *key, bool is_given)
{
    const setting_t *setting = setting_find(key);
    const char *variable = getenv(setting_variable(setting).text);
    if ((is_given || (variable && *variable)) && !trainrun_acts_on(startup, key))
        say("%s has no effect here: give it to a trainrun that starts the ranks itself, as in "
            "trainrun -n 4 ./prog",
            setting_flag(setting).text);
}

static void prepare_for_hooks(const startup_t *startup)
{
    warn_if_unserved(startup, "on_checkpoint", startup->settings.on_checkpoint);
    warn_if_unserved(startup, "on_end", startup->settings.on_end);
    warn_if_unserved(startup, "mlflow", startup->settings.mlflow);
    if (!interval_is_never(startup->settings.snapshot_every))
        warn_if_unserved(startup, "snapshot_every",
                         interval_is_set(startup->settings.snapshot_every));

    publisher_t *publisher = &startup->ctx->publisher;
    const trial_t *trial = startup->trial;
    const trial_address_t *claimed = startup->launch.claimed;
    publisher->queues_for_hook = trainrun_acts_on(startup, "on_checkpoint");
    if (!claimed || !text_equals(claimed->directory, trial->directory))
        publisher->trainrun_due = clock_now() + TRAINRUN_FOLLOWS_WITHIN_S;
    if (!publisher->queues_for_hook && trial->record.attempts.count > 1)
        hook_queue_forget(trial->directory);
}

static train_status_t start_writer(startup_t *startup)
{
    train_context_t *ctx = startup->ctx;
    trial_t *trial = startup->trial;
    attempt_record_t *attempt = record_last_attempt(&trial->record);
    attempt->world_size = ctx->layout.size;
    attempt->first_step = ctx->origin.first_step;
    TRY(string_assign(&attempt->checkpoint, context_trial_start(ctx).checkpoint));
    if (trial->record.versions)
        TRY(string_assign(&trial->record.versions->mpi, comm_library_version().text));
    TRY(trial_set_ranks(trial, startup->ranks));
    TRY(requests_start_server(ctx, trial, startup->ranks));
    ctx->stopping.earlier = experience_of(&trial->record);

    trial_files_setup_t setup = {
        trial,
        ctx->names,
        &ctx->settings,
        ctx->layout.size,
        context_trial_start(ctx),
        {&ctx->recorder.stepped, &ctx->recorder.first_step, &ctx->recorder.step},
        ctx->pruning.pruner ? pruner_run_observe : NULL,
        &ctx->pruning,
        ctx->recorder.origin_ms,
        &ctx->guard,
        &ctx->losses,
        &ctx->stopwatch,
        &ctx->trial_loss};
    TRY(guard_open(&ctx->guard, &ctx->settings, ctx->names, &ctx->publisher));
    TRY(store_take_over(&ctx->publisher.store));
    TRY(audit_try_storage(ctx));
    TRY(resume_prepare_root(ctx, &trial->record));
    prepare_for_hooks(startup);
    TRY(writer_start(&setup, &ctx->writer_changed, &ctx->stream.writer));
    ctx->pruning.earlier_reports = ctx->pruning.reports;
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
    loop_run(&ctx->loop, DRIVER_PROGRAM);
    return WAIT_WHILE_RUNNING_LOOP_S;
}

static train_status_t open_metric_path(train_context_t *ctx)
{
    if (!(ctx->names = names_create()))
        return FAIL_MEMORY();
    bool is_provisional = !origin_is(&ctx->origin, ORIGIN_VERIFIED);
    int64_t earliest_step = is_provisional ? 0 : ctx->origin.first_step;
    atomic_store(&ctx->recorder.is_provisional, is_provisional);
    TRY(recorder_open(&ctx->recorder, ctx->names, earliest_step, on_ring_full, ctx));
    TRY(pruner_run_open(&ctx->pruning, ctx->launch.pruning, ctx->names));
    ctx->recorder.watched = ctx->pruning.metric;

    loop_t *loop = &ctx->loop;
    TRY(loop_open(loop, &ctx->layout, ctx->shared));
    requests_part_add(loop, &ctx->requests);
    metrics_part_add(loop, &ctx->metrics, &ctx->recorder, ctx->origin.first_step);
    params_part_add(loop, &ctx->params_part, &ctx->params);
    readings_part_add(loop, &ctx->readings, ctx->names);
    failure_part_add(loop, &ctx->failure);
    vote_part_add(loop, &ctx->vote);
    TRY(stream_part_add(loop, &ctx->stream, ctx->names, earliest_step));
    ctx->requests.responder.status.gpu_percent = &ctx->readings.sampler.gpu_percent;
    return service_start(ctx);
}

static void tell_wrapper_of_trial(const train_context_t *ctx)
{
    shared_status_t *shared = ctx->shared;
    shared->trial_dir = path_format("%s", ctx->storage.trial_dir);
    shared->writes_trial = ctx->layout.rank == 0;
    snprintf(shared->attempt_id, sizeof shared->attempt_id, "%s", ctx->facts.attempt_id);
    atomic_store(&shared->has_trial, true);
    shared_status_notify(shared);
}

static train_status_t run_stages(startup_t *startup, const train_options_t *options)
{
    train_context_t *ctx = startup->ctx;
    bool is_root = ctx->layout.rank == 0;
    TRY(gather_ranks(startup));
    TRY(comm_agree(is_root ? claim_trial(startup, options) : TRAIN_OK));
    TRY(share_facts(startup));
    tell_wrapper_of_trial(ctx);

    TRY(snapshots_begin(ctx, startup->trial));
    TRY(resume_begin(ctx, startup->trial));
    TRY(comm_agree(open_metric_path(ctx)));
    /* Last, so that no later failure has a writer to stop. */
    TRY(comm_agree(is_root ? start_writer(startup) : TRAIN_OK));
    int64_t *reports = &ctx->pruning.earlier_reports;
    return ctx->pruning.pruner ? comm_broadcast(reports, sizeof *reports, 0) : TRAIN_OK;
}

static void record_failed_start(const startup_t *startup, train_status_t status)
{
    trial_t *trial = startup->trial;
    saved_error_t cause = error_save(status);
    failure_t *failure = failure_create(FAILURE_EXIT, 0, host_name().text, -1);
    if (failure)
        string_assign(&failure->message, cause.text);
    /* It wrote nothing, so its parameters must not pass for the trial's. */
    record_last_attempt(&trial->record)->first_step = -1;
    trial_end_attempt(trial, TRIAL_FAILED, failure);
    failure_destroy(failure);
    error_restore(&cause);
}

train_status_t context_start(train_context_t *ctx, const train_options_t *options)
{
    startup_t startup = {.ctx = ctx};
    ctx->team = comm_team();
    training_state_init(&ctx->training);
    atomic_store(&ctx->audit.is_due, true);
    train_status_t status = run_stages(&startup, options);
    if (status == TRAIN_OK) {
        stopwatch_begin_training(&ctx->stopwatch);
        stopping_init(ctx);
        requests_prepare(ctx);
        service_start_sampling(ctx);
    } else {
        service_stop(ctx);
        if (ctx->requests.server)
            request_server_close(ctx->requests.server);
        if (startup.trial && startup.has_attempt)
            record_failed_start(&startup, status);
    }
    trial_close(startup.trial);
    launch_clear(&startup.settings, &startup.launch);
    json_decref(startup.ranks);

    return status;
}
