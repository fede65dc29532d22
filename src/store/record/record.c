#include "store/record/record.h"

#include "store/file_names.h"

static const char *const statuses[] = {"",          "running", "finished", "stopped",
                                       "preempted", "failed",  "dead",     NULL};

static const field_t attempt_fields[] = {
    {FIELD(attempt_record_t, id)},
    {FIELD(attempt_record_t, started)},
    {FIELD(attempt_record_t, status), .choices = statuses},
    {FIELD(attempt_record_t, world_size)},
    {FIELD(attempt_record_t, first_step), .unset = -1},
    {FIELD(attempt_record_t, checkpoint), .always = true},
    {FIELD(attempt_record_t, snapshot)},
    {NESTED(FIELD_OBJECT, attempt_record_t, failure, failure_schema), .always = true},
    {FIELD(attempt_record_t, ended), .unset = NAN},
    {FIELD(attempt_record_t, command)},
    {FIELD(attempt_record_t, working_dir)},
    {FIELD(attempt_record_t, build_id)},
    {FIELD(attempt_record_t, program_crc32c)},
    {FIELD(attempt_record_t, git_commit)},
    {FIELD(attempt_record_t, git_diff)},
    {FIELD(attempt_record_t, git_clean)},
    {FIELD(attempt_record_t, params)},
    {FIELD(attempt_record_t, settings)},
    {FIELD(attempt_record_t, has_own_inputs)},
    {FIELD(attempt_record_t, took_no_step)},
    {FIELD(attempt_record_t, unread_params)},
    {NESTED(FIELD_OBJECT, attempt_record_t, times, attempt_times_schema)},
    {0},
};
const schema_t attempt_schema = {sizeof(attempt_record_t), attempt_fields};

static const field_t versions_fields[] = {
    {FIELD(versions_t, libtrain)}, {FIELD(versions_t, mpi)}, {0}};
const schema_t versions_schema = {sizeof(versions_t), versions_fields};

static const field_t view_places_fields[] = {{FIELD(view_places_t, tensorboard), .always = true},
                                             {FIELD(view_places_t, csv_monitor), .always = true},
                                             {0}};
const schema_t view_places_schema = {sizeof(view_places_t), view_places_fields};

static const field_t parent_fields[] = {
    {FIELD(parent_t, checkpoint)},
    {FIELD(parent_t, id)},
    {FIELD(parent_t, name)},
    {FIELD(parent_t, next_step), .unset = -1},
    {FIELD(parent_t, is_newest)},
    {FIELD(parent_t, settings)},
    {FIELD(parent_t, rules)},
    {NESTED(FIELD_LIST, parent_t, skips, skip_schema)},
    {0},
};
const schema_t parent_schema = {sizeof(parent_t), parent_fields};

static const field_t record_fields[] = {
    {FIELD(trial_record_t, format)},
    {FIELD(trial_record_t, id)},
    {FIELD(trial_record_t, name)},
    {FIELD(trial_record_t, experiment)},
    {FIELD(trial_record_t, status), .choices = statuses},
    {FIELD(trial_record_t, created)},
    {FIELD(trial_record_t, world_size), .always = true},
    {NESTED(FIELD_OBJECT, trial_record_t, failure, failure_schema), .always = true},
    {FIELD(trial_record_t, dropped), .always = true},
    {FIELD(trial_record_t, metadata)},
    {NESTED(FIELD_LIST, trial_record_t, attempts, attempt_schema), .always = true},
    {FIELD(trial_record_t, ranks)},
    {FIELD(trial_record_t, ended), .unset = NAN, .always = true},
    {FIELD(trial_record_t, command)},
    {FIELD(trial_record_t, given_params)},
    {FIELD(trial_record_t, working_dir)},
    {FIELD(trial_record_t, git_commit), .always = true},
    {FIELD(trial_record_t, slurm_job_id), .always = true},
    {FIELD(trial_record_t, job_id)},
    {FIELD(trial_record_t, array_index)},
    {FIELD(trial_record_t, lock_id)},
    {NESTED(FIELD_OBJECT, trial_record_t, versions, versions_schema)},
    {FIELD(trial_record_t, updated)},
    {NESTED(FIELD_OBJECT, trial_record_t, views, view_places_schema)},
    {FIELD(trial_record_t, views_complete), .always = true},
    {FIELD(trial_record_t, metrics)},
    {FIELD(trial_record_t, total_steps)},
    {FIELD(trial_record_t, from_checkpoint)},
    {FIELD(trial_record_t, init_from)},
    {NESTED(FIELD_OBJECT, trial_record_t, parent, parent_schema)},
    {FIELD(trial_record_t, first_step), .unset = -1},
    {FIELD(trial_record_t, next_step), .unset = -1},
    {FIELD(trial_record_t, listen)},
    {FIELD(trial_record_t, failed_checkpoints)},
    {FIELD(trial_record_t, protected_checkpoints)},
    {NESTED(FIELD_LIST, trial_record_t, skips, skip_schema)},
    {FIELD(trial_record_t, snapshots_in)},
    {NESTED(FIELD_OBJECT, trial_record_t, goodput, goodput_schema)},
    {0},
};
const schema_t record_schema = {sizeof(trial_record_t), record_fields};

const char *trial_status_name(trial_status_t status)
{
    return statuses[status];
}

trial_status_t trial_status_after(int stop_reason)
{
    if (stop_reason == TRAIN_STOP_NONE || stop_reason == TRAIN_STOP_COMPLETE)
        return TRIAL_FINISHED;
    return stop_reason == TRAIN_STOP_SWEEP || stop_reason == TRAIN_STOP_REQUEST ? TRIAL_STOPPED
                                                                                : TRIAL_PREEMPTED;
}

static train_status_t check(const char *path, const trial_record_t *record)
{
    if (record->format > TRIAL_FORMAT)
        return FAIL(TRAIN_ERR_FORMAT,
                    "%s has format %d, which needs a later libtrain than " TRAIN_VERSION, path,
                    record->format);
    if (record->format != TRIAL_FORMAT || !record->id || !record->name
        || !record_status_name(record))
        return FAIL(TRAIN_ERR_FORMAT, "%s lacks the format, id, name or status of a trial", path);
    return TRAIN_OK;
}

/* Of the record, or of an attempt. */
static bool hide_secrets(json_t *object)
{
    static const char *const keys[] = {"settings", "given_params", "params", "metadata", "command"};
    bool is_whole = true;
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        is_whole &= secrets_hide_inside(json_object_get(object, keys[i]), TEXT_IS_VALUE);
    FOR_EACH_ITEM (json_object_get(object, "attempts"), index, attempt)
        is_whole &= hide_secrets(attempt);
    return is_whole && secrets_hide_inside(json_object_get(object, "failure"), TEXT_IS_PROSE);
}

train_status_t record_load_params(const char *directory, json_t **params)
{
    json_auto_t *loaded = NULL;
    TRY(json_load_object(path_join(directory, PARAMS_FILE).text, &loaded));
    return secrets_hide_inside(loaded, TEXT_IS_VALUE) ? json_assign(params, json_incref(loaded))
                                                      : FAIL_MEMORY();
}

train_status_t record_load(const char *directory, trial_record_t *record)
{
    path_t path = path_join(directory, TRIAL_FILE);
    json_auto_t *object = NULL;
    TRY(json_load_object(path.text, &object));
    TRY(hide_secrets(object) ? TRAIN_OK : FAIL_MEMORY());
    record_auto_t loaded = {0};
    TRY(schema_read(&record_schema, &loaded, object));
    TRY(check(path.text, &loaded));
    SWAP(*record, loaded);
    return TRAIN_OK;
}

void record_clear(trial_record_t *record)
{
    schema_clear(&record_schema, record);
}

attempt_record_t *record_last_attempt(const trial_record_t *record)
{
    return record->attempts.count ? &record->attempts.all[record->attempts.count - 1] : NULL;
}

const char *record_parent_checkpoint(const trial_record_t *record)
{
    const char *named = record->init_from ? record->init_from : record->from_checkpoint;
    if (record->parent && record->parent->checkpoint)
        return record->parent->checkpoint;
    /* Up to release 0.2.0, only the attempts say which of a trial's checkpoints was taken. */
    for (size_t i = record->attempts.count; named && i-- > 0;) {
        const char *taken = record->attempts.all[i].checkpoint;
        if (taken && text_equals(path_parent(taken).text, named))
            return taken;
    }
    return named;
}

int64_t record_origin_step(const trial_record_t *record)
{
    return record->parent && !record->init_from ? MAX(record->parent->next_step, 0) : 0;
}

bool record_is_unread(const trial_record_t *record, const char *name)
{
    for (size_t i = record->attempts.count; i-- > 0;)
        if (record->attempts.all[i].first_step >= 0)
            return json_object_get(record->attempts.all[i].unread_params, name);
    return false;
}

void record_list_unread(const trial_record_t *record, const json_t *params, buffer_t *out)
{
    size_t count = 0;
    FOR_EACH_MEMBER ((json_t *)params, name, unused)
        if (record_is_unread(record, name))
            buffer_printf(out, "%s%s", count++ ? ", " : "", name);
}

int record_world_size_at(const trial_record_t *record, int64_t step)
{
    int size = record->world_size;
    for (size_t i = record->attempts.count; i-- > 0;) {
        const attempt_record_t *attempt = &record->attempts.all[i];
        if (attempt->first_step >= 0 && attempt->first_step <= step) {
            size = attempt->world_size ? attempt->world_size : size;
            break;
        }
    }
    return size >= 1 && size < INT32_MAX / 2 ? size : 1;
}

const char *record_status_name(const trial_record_t *record)
{
    return record->status ? statuses[record->status]
                          : json_get_text(record->source, "status", NULL);
}

metric_description_t record_describe_metric(const trial_record_t *record, const char *name)
{
    const json_t *facts = json_object_get(record ? record->metrics : NULL, name);
    const json_t *higher = json_object_get(facts, "higher_is_better");
    return (metric_description_t){facts, json_get_text(facts, "unit", ""),
                                  json_get_text(facts, "description", ""),
                                  json_is_true(higher)    ? TRAIN_HIGHER_IS_BETTER
                                  : json_is_false(higher) ? TRAIN_LOWER_IS_BETTER
                                                          : TRAIN_DIRECTION_UNKNOWN};
}

json_t *metric_description_to_json(const char *unit, train_direction_t direction,
                                   const char *description)
{
    return json_pack("{so so so}", "unit", json_text(unit ? unit : ""), "higher_is_better",
                     direction ? json_boolean(direction == TRAIN_HIGHER_IS_BETTER) : json_null(),
                     "description", json_text(description ? description : ""));
}
