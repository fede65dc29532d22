#include "cli/sync/run.h"

#include "cli/sync/keys.h"
#include "tools/memory.h"

#define DESCRIPTION_TAG "mlflow.note.content"

enum {
    MOST_PAIRS_IN_BATCH = 100
};

void run_clear(run_t *run)
{
    free(run->id);
    free(run->experiment_id);
    free(run->status);
    json_decref(run->tags);
    json_decref(run->params);
    json_decref(run->latest);
    memset(run, 0, sizeof *run);
}

static json_t *pairs_to_object(const json_t *pairs)
{
    json_t *object = or_die(json_object());
    FOR_EACH_ITEM (pairs, index, pair)
        json_object_set_new(object, json_get_text(pair, "key", ""),
                            json_text(json_get_text(pair, "value", "")));
    return object;
}

static void add_pair(json_t *pairs, const char *key, json_t *value)
{
    json_array_append_new(pairs, or_die(json_pack("{ss sO}", "key", key, "value", value)));
}

static const char *id_of(const json_t *found)
{
    return json_get_text(json_object_get(found, "info"), "run_id", "");
}

static train_status_t take_run(const server_t *server, const json_t *found, run_t *run)
{
    const json_t *info = json_object_get(found, "info"), *data = json_object_get(found, "data");
    run_clear(run);
    if (!*id_of(found))
        return FAIL(TRAIN_ERR_SETTING,
                    "%s does not answer as an MLflow server does: a run has no id",
                    server_address(server));
    *run = (run_t){or_die(string_copy(id_of(found))),
                   or_die(string_copy(json_get_text(info, "experiment_id", ""))),
                   or_die(string_copy(json_get_text(info, "status", ""))),
                   reply_int(info, "end_time"),
                   pairs_to_object(json_object_get(data, "tags")),
                   pairs_to_object(json_object_get(data, "params")),
                   json_incref(json_object_get(data, "metrics"))};
    return TRAIN_OK;
}

static bool is_deleted(const json_t *thing)
{
    return text_equals(json_get_text(thing, "lifecycle_stage", ""), "deleted");
}

static train_status_t get_experiment_by_name(server_t *server, const char *name, json_t **reply)
{
    json_auto_t *question = json_pack("{so}", "experiment_name", json_text(name));
    train_status_t status =
        server_get(server, "experiments/get-by-name", json_incref(question), reply);
    if (status != TRAIN_OK && server_said(server, "RESOURCE_DOES_NOT_EXIST")) {
        status = server_post(server, "experiments/create",
                             json_pack("{so}", "name", json_text(name)), NULL);
        if (status == TRAIN_OK || server_said(server, "RESOURCE_ALREADY_EXISTS"))
            status = server_get(server, "experiments/get-by-name", json_incref(question), reply);
    }
    return status;
}

static train_status_t get_experiment_by_id(server_t *server, const char *id, json_t **reply)
{
    train_status_t status = server_get(server, "experiments/get",
                                       json_pack("{so}", "experiment_id", json_text(id)), reply);
    return status == TRAIN_ERR_REJECTED ? FAIL(
               TRAIN_ERR_SETTING, EXPERIMENT_ID_VARIABLE " is %s, but %s", id, train_last_error())
                                        : status;
}

static train_status_t open_experiment(server_t *server, const run_identity_t *identity, char **id)
{
    json_auto_t *reply = NULL;
    TRY(server_check_workspace(server));
    TRY(identity->experiment_id ? get_experiment_by_id(server, identity->experiment_id, &reply)
                                : get_experiment_by_name(server, identity->experiment, &reply));
    const json_t *experiment = json_object_get(reply, "experiment");
    const char *name = json_get_text(experiment, "name", "");
    if (!json_get_text(experiment, "experiment_id", NULL))
        return FAIL(TRAIN_ERR_SETTING,
                    "%s does not answer as an MLflow server does; check the port and the path",
                    server_address(server));
    if (identity->experiment_id && identity->experiment && !text_equals(identity->experiment, name))
        return FAIL(TRAIN_ERR_SETTING,
                    EXPERIMENT_ID_VARIABLE
                    " is the id of \"%s\", but MLFLOW_EXPERIMENT_NAME is \"%s\"; unset one of them",
                    name, identity->experiment);
    if (is_deleted(experiment))
        return FAIL(TRAIN_ERR_ARGUMENT,
                    "the experiment \"%s\" has been deleted in MLflow; restore it there, or name "
                    "another with --experiment",
                    name);
    return string_assign(id, json_get_text(experiment, "experiment_id", ""));
}

/* In a form that needs no quoting in a search. */
static path_t key_of(const run_identity_t *identity)
{
    buffer_auto_t key = {0};
    buffer_append_percent_encoded(&key, identity->key, "/_-.");
    return path_format("%s", buffer_text(&key));
}

static train_status_t delete_run(server_t *server, const char *id)
{
    return server_post(server, "runs/delete", json_pack("{ss}", "run_id", id), NULL);
}

/* Two hosts may each have made one at the same moment. All then agree to keep the lowest id. */
static train_status_t find_run(server_t *server, const run_identity_t *identity,
                               const char *experiment_id, run_t *run)
{
    json_auto_t *reply = NULL;
    path_t filter = path_format("tags.`" KEY_TAG "` = '%s'", key_of(identity).text);
    TRY(server_post(server, "runs/search",
                    json_pack("{s[s] ss}", "experiment_ids", experiment_id, "filter", filter.text),
                    &reply));
    const json_t *found = json_object_get(reply, "runs"), *kept = json_array_get(found, 0);
    FOR_EACH_ITEM (found, index, each)
        if (strcmp(id_of(each), id_of(kept)) < 0)
            kept = each;
    FOR_EACH_ITEM (found, index, each)
        if (each != kept)
            TRY(delete_run(server, id_of(each)));
    run_clear(run);
    return kept ? take_run(server, kept, run) : TRAIN_OK;
}

/* Of `inherited`, it takes the tags that people may have set. */
static train_status_t create_run(server_t *server, const run_identity_t *identity,
                                 const char *experiment_id, json_t *inherited)
{
    json_t *tags = or_die(json_array());
    json_auto_t *key = json_text(key_of(identity).text);
    add_pair(tags, KEY_TAG, key);
    FOR_EACH_MEMBER (inherited, name, value)
        if (!text_starts_with(name, OWN_TAG) || text_equals(name, NOTES_TAG))
            add_pair(tags, name, value);
    return server_post(
        server, "runs/create",
        json_pack("{ss so sI so}", "experiment_id", experiment_id, "run_name",
                  json_text(json_get_text(inherited, "mlflow.runName", identity->name)),
                  "start_time", (json_int_t)llround(identity->created * 1000), "tags", tags),
        NULL);
}

static train_status_t find_created_run(server_t *server, const run_identity_t *identity,
                                       const char *experiment_id, run_t *run)
{
    TRY(find_run(server, identity, experiment_id, run));
    return run->id ? TRAIN_OK
                   : FAIL(TRAIN_ERR_ARGUMENT, "%s does not list the run that it has just made",
                          server_address(server));
}

train_status_t run_open(server_t *server, const run_identity_t *identity, run_t *run)
{
    AUTO_FREE char *experiment_id = NULL;
    TRY(open_experiment(server, identity, &experiment_id));
    TRY(find_run(server, identity, experiment_id, run));
    if (run->id)
        return TRAIN_OK;
    TRY(create_run(server, identity, experiment_id, NULL));
    return find_created_run(server, identity, experiment_id, run);
}

train_status_t run_refresh(server_t *server, run_t *run)
{
    json_auto_t *reply = NULL;
    TRY(server_get(server, "runs/get", json_pack("{ss}", "run_id", run->id), &reply));
    const json_t *found = json_object_get(reply, "run");
    if (!is_deleted(json_object_get(found, "info")))
        return take_run(server, found, run);
    run_clear(run);
    return TRAIN_OK;
}

train_status_t run_replace(server_t *server, const run_identity_t *identity, run_t *run)
{
    AUTO_FREE char *experiment_id = or_die(string_copy(run->experiment_id));
    TRY(create_run(server, identity, experiment_id, run->tags));
    TRY(delete_run(server, run->id));
    return find_created_run(server, identity, experiment_id, run);
}

/* `kind` is "tags" or "params". */
static train_status_t send_pairs(server_t *server, const run_t *run, const char *kind,
                                 json_t *object)
{
    json_auto_t *pairs = or_die(json_array());
    size_t left = json_object_size(object);
    FOR_EACH_MEMBER (object, key, value) {
        add_pair(pairs, key, value);
        if (--left && json_array_size(pairs) < MOST_PAIRS_IN_BATCH)
            continue;
        TRY(server_post(server, "runs/log-batch",
                        json_pack("{ss sO}", "run_id", run->id, kind, pairs), NULL));
        json_array_clear(pairs);
    }
    return TRAIN_OK;
}

static train_status_t delete_tag(server_t *server, const run_t *run, const char *key)
{
    return server_post(server, "runs/delete-tag",
                       json_pack("{ss ss}", "run_id", run->id, "key", key), NULL);
}

/* The description shows the trial's notes, until somebody writes their own in MLflow. */
static train_status_t match_description(server_t *server, const run_t *run, const json_t *wanted)
{
    const char *shown = json_get_text(run->tags, DESCRIPTION_TAG, ""),
               *notes = json_get_text(wanted, NOTES_TAG, "");
    if (text_equals(shown, notes) || !text_equals(shown, json_get_text(run->tags, NOTES_TAG, "")))
        return TRAIN_OK;
    json_auto_t *change = json_pack("{ss}", DESCRIPTION_TAG, notes);
    json_object_update(run->tags, change);
    return send_pairs(server, run, "tags", change);
}

train_status_t run_match_tags(server_t *server, run_t *run, json_t *wanted)
{
    TRY(match_description(server, run, wanted));
    json_auto_t *changes = or_die(json_object()), *before = or_die(json_copy(run->tags));
    FOR_EACH_MEMBER (wanted, key, value)
        if (!json_equal(value, json_object_get(run->tags, key)))
            json_object_set(changes, key, value);
    TRY(send_pairs(server, run, "tags", changes));
    json_object_update(run->tags, changes);
    FOR_EACH_MEMBER (before, key, value) {
        if (!text_starts_with(key, OWN_TAG) || json_object_get(wanted, key)
            || text_equals(key, KEY_TAG) || text_equals(key, SENT_TAG))
            continue;
        TRY(delete_tag(server, run, key));
        json_object_del(run->tags, key);
    }
    return TRAIN_OK;
}

train_status_t run_set_tag(server_t *server, run_t *run, const char *key, const char *value)
{
    if (text_equals(json_get_text(run->tags, key, NULL), value))
        return TRAIN_OK;
    json_auto_t *change = json_pack("{ss}", key, value);
    TRY(send_pairs(server, run, "tags", change));
    json_object_update(run->tags, change);
    return TRAIN_OK;
}

train_status_t run_add_params(server_t *server, run_t *run, json_t *params, json_t *tags)
{
    json_auto_t *added = or_die(json_object());
    FOR_EACH_MEMBER (params, key, value) {
        const json_t *known = json_object_get(run->params, key);
        if (!known) {
            json_object_set(added, key, value);
        } else if (!json_equal(known, value)) {
            AUTO_FREE char *tag = key_for_name(path_format(OWN_TAG "changed.%s", key).text);
            json_object_set(tags, tag, value);
        }
    }
    TRY(send_pairs(server, run, "params", added));
    json_object_update(run->params, added);
    return TRAIN_OK;
}

train_status_t run_set_status(server_t *server, run_t *run, const char *status, double ended)
{
    bool has_ended = !text_equals(status, "RUNNING");
    int64_t end_time_ms = has_ended ? llround(ended * 1000) : run->end_time_ms;
    if (text_equals(run->status, status) && end_time_ms == run->end_time_ms)
        return TRAIN_OK;
    TRY(server_post(server, "runs/update",
                    json_pack("{ss ss so*}", "run_id", run->id, "status", status, "end_time",
                              has_ended ? json_integer(end_time_ms) : NULL),
                    NULL));
    run->end_time_ms = end_time_ms;
    return string_assign(&run->status, status);
}

path_t run_url(const server_t *server, const run_t *run)
{
    const char *workspace = server_workspace(server);
    return path_format("%s/#/experiments/%s/runs/%s%s%s", server_address(server),
                       run->experiment_id, run->id, workspace ? "?workspace=" : "",
                       workspace ? workspace : "");
}
