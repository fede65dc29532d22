#include "config/launch_spec.h"

static const field_t trial_address_fields[] = {
    {FIELD(trial_address_t, directory)},
    {FIELD(trial_address_t, id)},
    {FIELD(trial_address_t, name)},
    {FIELD(trial_address_t, experiment)},
    {0},
};
const schema_t trial_address_schema = {sizeof(trial_address_t), trial_address_fields};

static const field_t slot_fields[] = {
    {FIELD(rank_slot_t, index), .always = true}, {FIELD(rank_slot_t, count)}, {0}};
static const schema_t slot_schema = {sizeof(rank_slot_t), slot_fields};

static const field_t pruning_fields[] = {
    {FIELD(pruning_t, pruner)},      {FIELD(pruning_t, directory)},
    {FIELD(pruning_t, metric)},      {FIELD(pruning_t, mode)},
    {FIELD(pruning_t, trial)},       {FIELD(pruning_t, scores_best)},
    {FIELD(pruning_t, runs_to_end)}, {0},
};
const schema_t pruning_schema = {sizeof(pruning_t), pruning_fields};

static const field_t launch_spec_fields[] = {
    {FIELD(launch_spec_t, job_id)},
    {FIELD(launch_spec_t, attempt_id)},
    {NESTED(FIELD_OBJECT, launch_spec_t, claimed, trial_address_schema)},
    {FIELD(launch_spec_t, stop_after), .unset = INFINITY},
    {FIELD(launch_spec_t, limit_after)},
    {NESTED(FIELD_LIST, launch_spec_t, slots, slot_schema)},
    {FIELD(launch_spec_t, hosts_from_scheduler)},
    {FIELD(launch_spec_t, gpus_from_slurm)},
    {FIELD(launch_spec_t, first_host)},
    {FIELD(launch_spec_t, ranks_by_host)},
    {FIELD(launch_spec_t, port)},
    {FIELD(launch_spec_t, restarts)},
    {FIELD_AS("snapshots_go_to", launch_spec_t, local_storage)},
    {FIELD(launch_spec_t, survivors_dir)},
    {FIELD(launch_spec_t, used_params)},
    {FIELD(launch_spec_t, requeued_jobs)},
    {NESTED(FIELD_OBJECT, launch_spec_t, pruning, pruning_schema)},
    {0},
};
const schema_t launch_spec_schema = {sizeof(launch_spec_t), launch_spec_fields};

json_t *launch_to_json(const settings_t *settings, const launch_spec_t *spec)
{
    launch_spec_t over_settings = *spec;
    settings_t told = *settings;
    told.mlflow = told.mlflow ? "hidden" : NULL;
    over_settings.source = settings_to_json(&told);
    json_t *object =
        over_settings.source ? schema_to_json(&launch_spec_schema, &over_settings) : NULL;
    json_decref(over_settings.source);
    return object;
}

char *launch_to_text(const settings_t *settings, const launch_spec_t *spec)
{
    json_auto_t *object = launch_to_json(settings, spec);
    return object ? json_to_text(object) : NULL;
}

train_status_t launch_from_json(const json_t *object, settings_t *settings, launch_spec_t *spec)
{
    TRY(schema_read(&launch_spec_schema, spec, object));
    return settings_from_json(settings, object);
}

train_status_t launch_from_text(const char *text, settings_t *settings, launch_spec_t *spec)
{
    json_auto_t *object = NULL;
    TRY(json_parse_object(text, strlen(text), LAUNCH_VARIABLE, &object));
    return launch_from_json(object, settings, spec);
}

void launch_clear(settings_t *settings, launch_spec_t *spec)
{
    settings_clear(settings);
    schema_clear(&launch_spec_schema, spec);
}
