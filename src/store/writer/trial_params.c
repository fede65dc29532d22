#include "store/writer/trial_params.h"

#include "config/param_tree.h"
#include "store/checkpoint/checkpoint.h"
#include "store/file_names.h"
#include "store/record/attempts.h"

/* Without the memory to tell, it takes them to differ. */
static bool differ(const attempt_record_t *before, const attempt_record_t *after,
                   strings_t *changes)
{
    return !attempts_list_changes(before, after, changes) || changes->count;
}

static void note_changes(trial_params_t *params)
{
    strings_auto_t changes = {0}, unsaid = {0};
    if (!params->before)
        return;
    /* One that took no step may still have saved a checkpoint. */
    const attempt_record_t *previous = params->attempt - 1;
    while (previous->first_step < 0)
        previous--;
    if (differ(params->before, params->attempt, &changes)
        || differ(previous, params->attempt, &unsaid))
        params->trial->record.protected_checkpoints = params->first_checkpoint;
    for (size_t i = 0; i < changes.count; i++) {
        if (!json_object_get(params->told, changes.all[i]))
            say("%s", changes.all[i]);
        json_object_set_new_nocheck(params->told, changes.all[i], json_true());
    }
}

static void adopt(trial_params_t *params, json_t *values)
{
    FOR_EACH_MEMBER (values, name, value) {
        params->is_unsaved |= !json_equal(json_object_get(params->own, name), value);
        if (json_object_set(params->own, name, value) != 0)
            error_report(FAIL_MEMORY());
    }
}

/* A program may read some only when it starts afresh. */
static bool take_earlier_readings(trial_params_t *params)
{
    const attempt_record_t *previous = params->attempt - 1;
    while (previous->first_step < 0)
        previous--;
    FOR_EACH_MEMBER (params->trial->record.given_params, name, unused)
        if (!json_object_get(previous->unread_params, name)
            && json_same_value(json_object_get(previous->params, name),
                               json_object_get(params->attempt->params, name))
            && json_object_set_new(params->read, name, json_true()) != 0)
            return false;
    return true;
}

train_status_t trial_params_open(trial_params_t *params, trial_t *trial)
{
    const trial_record_t *record = &trial->record;
    const attempt_record_t *before = attempts_own(record, record->attempts.count - 1);
    path_t name;
    TRY(checkpoint_next_name(trial->directory, &name));
    *params = (trial_params_t){.trial = trial,
                               .attempt = record_last_attempt(record),
                               .before = before && before->first_step >= 0 ? before : NULL,
                               .first_checkpoint = checkpoint_number(name.text),
                               .told = json_object(),
                               .read = json_object()};
    params->attempt->took_no_step = params->before;
    const json_t *own =
        params->before && params->before->params ? params->before->params : params->attempt->params;
    if (!(params->own = json_deep_copy(own)) || !params->told || !params->read
        || (params->before && !take_earlier_readings(params)))
        return FAIL_MEMORY();
    trial_params_record_unread(params);
    note_changes(params);
    params->is_unsaved =
        !params->before || !path_exists(path_join(trial->directory, PARAMS_FILE).text);
    return trial_params_save(params);
}

void trial_params_close(trial_params_t *params)
{
    json_decref(params->own);
    json_decref(params->told);
    json_decref(params->read);
}

bool trial_params_take(trial_params_t *params, json_t *news)
{
    bool changed = news && params->attempt->unread_params, differs = false;
    if (!secrets_hide_inside(news, TEXT_IS_VALUE)) {
        error_report(FAIL_MEMORY());
        return false;
    }
    FOR_EACH_MEMBER (news, name, value) {
        const json_t *known = json_object_get(params->attempt->params, name);
        if (json_object_set_new(params->read, name, json_true()) != 0)
            error_report(FAIL_MEMORY());
        changed |= !json_equal(known, value);
        differs |= known && !json_same_value(known, value);
        if (!json_equal(known, value) && json_object_set(params->attempt->params, name, value) != 0)
            error_report(FAIL_MEMORY());
    }
    if (differs)
        note_changes(params);
    if (!params->attempt->took_no_step)
        adopt(params, news);
    return changed;
}

bool trial_params_note_step(trial_params_t *params)
{
    if (!params->attempt->took_no_step)
        return false;
    params->attempt->took_no_step = false;
    adopt(params, params->attempt->params);
    return true;
}

train_status_t trial_params_save(trial_params_t *params)
{
    if (params->is_unsaved)
        TRY(json_store(path_join(params->trial->directory, PARAMS_FILE).text, params->own, true));
    params->is_unsaved = false;
    return TRAIN_OK;
}

void trial_params_record_unread(trial_params_t *params)
{
    if (params->read_when_recorded == json_object_size(params->read) + 1)
        return;
    json_auto_t *unread = param_tree_unread(params->trial->record.given_params, params->read);
    if (!unread)
        return;
    params->read_when_recorded = json_object_size(params->read) + 1;
    json_decref(params->attempt->unread_params);
    params->attempt->unread_params = json_object_size(unread) ? json_incref(unread) : NULL;
}

void trial_params_warn_if_unused(const trial_params_t *params)
{
    strings_auto_t changes = {0};
    if (params->attempt->took_no_step && differ(params->before, params->attempt, &changes))
        say("warning: nothing was trained, so the trial keeps its earlier command and parameters, "
            "and anything that this run logged is stored under those. To train with the new ones "
            "in a trial of their own, give --resume-same");
}
