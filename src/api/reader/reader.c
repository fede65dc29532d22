#include "api/reader/reader.h"

#include "store/checkpoint/checkpoint.h"
#include "store/choice/address.h"
#include "store/choice/best.h"
#include "store/file_names.h"
#include "store/record/lock.h"

static void fill_info(train_trial_t *trial)
{
    train_trial_info_t *info = &trial->info;
    const trial_record_t *record = &trial->record;
    info->id = record->id;
    info->name = record->name;
    info->experiment = record->experiment ? record->experiment : "";
    info->status = trial->status ? trial_status_name(trial->status) : record_status_name(record);
    info->created = record->created;
    info->world_size = record_world_size_at(record, INT64_MAX);
}

static train_status_t load(train_trial_t *trial, const char *directory)
{
    if (!(trial->info.directory = string_copy(directory)))
        return FAIL_MEMORY();
    trial_record_t *record = &trial->record;
    TRY(record_load(directory, record));
    bool is_dead = record->status == TRIAL_RUNNING && !lock_is_held(directory);
    if (is_dead) /* its writer may just have finished */
        TRY(record_load(directory, record));
    trial->status = is_dead && record->status == TRIAL_RUNNING ? TRIAL_DEAD : record->status;
    fill_info(trial);

    path_t params = path_join(directory, PARAMS_FILE);
    if (path_exists(params.text))
        return record_load_params(directory, &trial->params);
    trial->params = json_incref(record->given_params);
    return trial->params || (trial->params = json_object()) ? TRAIN_OK : FAIL_MEMORY();
}

train_status_t train_trial_open(const char *directory, train_trial_t **out)
{
    if (!directory || !out)
        return FAIL(TRAIN_ERR_ARGUMENT, "train_trial_open: an argument is NULL");
    train_trial_t *trial = memory_zeroed(1, sizeof *trial);
    train_status_t status =
        trial ? load(trial, *directory == '/' ? directory : path_absolute(directory).text)
              : FAIL_MEMORY();
    if (status != TRAIN_OK)
        train_trial_close(trial);
    *out = status == TRAIN_OK ? trial : NULL;
    return status;
}

train_trial_t *reader_adopt_ended(const char *directory, const json_t *record, json_t *params)
{
    train_trial_t *trial = memory_zeroed(1, sizeof *trial);
    if (!trial || !(trial->info.directory = string_copy(directory))
        || !secrets_hide_inside(params, TEXT_IS_VALUE)
        || schema_read(&record_schema, &trial->record, record) != TRAIN_OK
        || trial->record.format != TRIAL_FORMAT || !trial->record.id || !trial->record.name
        || !trial->record.status || trial->record.status == TRIAL_RUNNING) {
        train_trial_close(trial);
        return NULL;
    }
    trial->status = trial->record.status;
    trial->params = json_incref(params);
    fill_info(trial);
    return trial;
}

static void forget_checkpoints(train_trial_t *trial)
{
    while (trial->checkpoint_count)
        free((char *)trial->checkpoints[--trial->checkpoint_count].directory);
    free(trial->checkpoints);
    trial->checkpoints = NULL;
}

void train_trial_close(train_trial_t *trial)
{
    if (!trial)
        return;
    forget_checkpoints(trial);
    free((char *)trial->info.directory);
    record_clear(&trial->record);
    json_decref(trial->params);
    free(trial->scores);
    free(trial->score_metric);
    free(trial->record_text);
    free(trial->params_text);
    free(trial);
}

const train_trial_info_t *train_trial_info(const train_trial_t *trial)
{
    return trial ? &trial->info : NULL;
}

const char *train_trial_record(train_trial_t *trial)
{
    if (trial && !trial->record_text)
        trial->record_text = json_to_text(trial->record.source);
    return trial ? trial->record_text : NULL;
}

const char *train_trial_params(train_trial_t *trial)
{
    if (trial && !trial->params_text)
        trial->params_text = json_to_text(trial->params);
    return trial ? trial->params_text : NULL;
}

static train_status_t find_param(const json_t *params, const char *name, const void *value,
                                 const json_t **param)
{
    *param = name && value ? json_object_get(params, name) : NULL;
    return *param ? TRAIN_OK
                  : FAIL(TRAIN_ERR_ARGUMENT, "there is no parameter \"%s\"", name ? name : "");
}

train_status_t stored_param_double(const json_t *params, const char *name, double *value)
{
    const json_t *param;
    TRY(find_param(params, name, value, &param));
    if (!json_is_number(param) && !json_is_boolean(param))
        return FAIL(TRAIN_ERR_TYPE, "the parameter \"%s\" is not a number", name);
    *value = json_is_true(param) ? 1 : json_number_value(param);
    return TRAIN_OK;
}

train_status_t stored_param_string(const json_t *params, const char *name, const char **value)
{
    const json_t *param;
    TRY(find_param(params, name, value, &param));
    if (!json_is_string(param))
        return FAIL(TRAIN_ERR_TYPE, "the parameter \"%s\" is not a string", name);
    *value = json_string_value(param);
    return TRAIN_OK;
}

train_status_t train_trial_param_double(const train_trial_t *trial, const char *name, double *value)
{
    return stored_param_double(trial ? trial->params : NULL, name, value);
}

train_status_t train_trial_param_string(const train_trial_t *trial, const char *name,
                                        const char **value)
{
    return stored_param_string(trial ? trial->params : NULL, name, value);
}

static train_status_t describe_checkpoint(const char *directory,
                                          train_checkpoint_info_t *checkpoint)
{
    manifest_auto_t manifest = {0};
    bool is_whole = manifest_load(directory, &manifest) == TRAIN_OK;
    *checkpoint = (train_checkpoint_info_t){
        string_copy(directory), is_whole ? manifest.next_step : -1, 0, manifest.world_size};
    for (size_t i = 0; i < manifest.files.count; i++)
        checkpoint->bytes += (uint64_t)MAX(manifest.files.all[i].size, 0);
    return checkpoint->directory ? TRAIN_OK : FAIL_MEMORY();
}

static train_status_t list_checkpoints(train_trial_t *trial)
{
    strings_auto_t names = {0};
    forget_checkpoints(trial);
    TRY(checkpoint_list(trial->info.directory, &names));
    if (!(trial->checkpoints = memory_zeroed(names.count, sizeof *trial->checkpoints)))
        return FAIL_MEMORY();
    for (size_t i = 0; i < names.count; i++)
        TRY(describe_checkpoint(path_join(trial->info.directory, names.all[i]).text,
                                &trial->checkpoints[trial->checkpoint_count++]));
    trial->listed_checkpoints = true;
    return TRAIN_OK;
}

train_status_t train_trial_checkpoint(train_trial_t *trial, size_t index,
                                      const train_checkpoint_info_t **checkpoint)
{
    if (!trial || !checkpoint)
        return FAIL(TRAIN_ERR_ARGUMENT, "train_trial_checkpoint: an argument is NULL");
    *checkpoint = NULL;
    if (!trial->listed_checkpoints)
        TRY(list_checkpoints(trial));
    if (index < trial->checkpoint_count)
        *checkpoint = &trial->checkpoints[index];
    return TRAIN_OK;
}

static train_status_t find_scores(train_trial_t *trial)
{
    size_t count = trial->checkpoint_count;
    strings_auto_t names = {0};
    for (size_t i = 0; i < count; i++)
        if (!strings_add(&names, "%s", path_base_name(trial->checkpoints[i].directory)))
            return FAIL_MEMORY();
    ranking_t ranking = checkpoint_ranking(trial->info.directory, &trial->record);
    TRY(string_assign(&trial->score_metric, ranking.metric.text));
    AUTO_FREE score_t *scores = memory_zeroed(count, sizeof *scores);
    if (!scores)
        return FAIL_MEMORY();
    if (*ranking.metric.text)
        TRY(score_checkpoints(&(scoring_t){trial->info.directory, .metric = ranking.metric.text},
                              &names, scores));
    if (!(trial->scores = memory_zeroed(count, sizeof *trial->scores)))
        return FAIL_MEMORY();
    size_t best = score_find_best(scores, count, ranking.direction);
    for (size_t i = 0; i < count; i++)
        trial->scores[i] = (train_score_t){trial->score_metric,
                                           *ranking.metric.text ? scores[i].value : NAN, i == best};
    return TRAIN_OK;
}

train_status_t train_trial_checkpoint_score(train_trial_t *trial, size_t index,
                                            const train_score_t **score)
{
    const train_checkpoint_info_t *checkpoint;
    if (!trial || !score)
        return FAIL(TRAIN_ERR_ARGUMENT, "train_trial_checkpoint_score: an argument is NULL");
    *score = NULL;
    TRY(train_trial_checkpoint(trial, index, &checkpoint));
    TRY(checkpoint && !trial->scores ? find_scores(trial) : TRAIN_OK);
    *score = checkpoint ? &trial->scores[index] : NULL;
    return TRAIN_OK;
}

train_status_t train_checkpoint_verify(const char *directory)
{
    manifest_auto_t manifest = {0};
    if (!directory)
        return FAIL(TRAIN_ERR_ARGUMENT, "train_checkpoint_verify: the directory is NULL");
    checkpoint_address_t address;
    if (address_find_selector(directory)) {
        TRY(address_resolve_by_default(directory, &address));
        directory = address.path.text;
    }
    TRY(manifest_load(directory, &manifest));
    return checkpoint_read_share(directory, &manifest, (file_share_t){.size = 1}, NULL);
}
