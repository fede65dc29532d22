/* The facts about a trial that tables show. */
#include "cli/catalog.h"
#include "store/file_names.h"
#include "store/views/views.h"
#include "tools/memory.h"

json_t *entry_metric(const entry_t *entry, const char *name, const char *key)
{
    json_t *metric = json_object_get(json_object_get(entry->overview, "metrics"), name);
    return json_is_object(metric) || !text_equals(key, "last") ? json_object_get(metric, key)
                                                               : metric;
}

bool entry_is_meant_as_sweep(const entry_t *entry, const char *target)
{
    const train_trial_t *trial = entry->trial;
    path_t sweep;
    return target && sweep_of(trial->info.directory, &trial->record, &sweep)
           && (is_of_sweep(trial->info.name, target) || path_is_sweep(path_absolute(target).text));
}

json_t *entry_annotations(const entry_t *entry, const char *key)
{
    return json_object_get(entry->annotations, key);
}

json_t *entry_field(const entry_t *entry, const char *key)
{
    static const char *const recorded[] = {"id", "name", "experiment", "created", "world_size"};
    if (text_equals(key, "status"))
        return json_string(entry->trial->info.status);
    if (text_equals(key, "steps") || text_equals(key, "time"))
        return json_incref(
            json_object_get(entry->overview, *key == 's' ? "steps" : "time_total_s"));
    for (size_t i = 0; i < COUNT_OF(recorded); i++)
        if (text_equals(key, recorded[i]))
            return json_incref(json_object_get(entry->trial->record.source, key));
    json_t *param = json_object_get(entry->trial->params, key);
    return json_incref(param ? param : entry_metric(entry, key, "last"));
}

json_t *trial_unread_params(const train_trial_t *trial)
{
    json_t *names = or_die(json_array());
    FOR_EACH_MEMBER (trial->params, name, unused)
        if (record_is_unread(&trial->record, name))
            json_array_append_new(names, json_string(name));
    return names;
}

train_status_t trial_append_error(const train_trial_t *trial, size_t most_bytes, buffer_t *out)
{
    buffer_auto_t text = {0};
    TRY(file_load(path_join(trial->info.directory, ERROR_FILE).text, most_bytes, &text));
    secrets_append_hidden(out, text.data, text.size, TEXT_IS_PROSE);
    return TRAIN_OK;
}

json_t *entry_to_json(const entry_t *entry)
{
    const train_trial_info_t *info = &entry->trial->info;
    json_t *metrics = json_object_get(entry->overview, "metrics");
    return json_pack("{ss ss ss ss so sf si sI sf sO so so sO?}", "id", info->id, "name",
                     info->name, "experiment", info->experiment, "status", info->status,
                     "directory", json_text(info->directory), "created", info->created,
                     "world_size", info->world_size, "steps",
                     (json_int_t)json_get_int(entry->overview, "steps", 0), "time_total_s",
                     json_get_number(entry->overview, "time_total_s", 0), "params",
                     entry->trial->params, "unread_params", trial_unread_params(entry->trial),
                     "metrics", metrics ? json_incref(metrics) : json_object(), "failure",
                     json_object_get(entry->trial->record.source, "failure"));
}

json_t *entry_to_annotated_json(const entry_t *entry)
{
    static const char *const keys[] = {"tags", "notes"};
    json_t *object = or_die(entry_to_json(entry));
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        json_t *list = entry_annotations(entry, keys[i]);
        json_object_set_new(object, keys[i], list ? json_incref(list) : json_array());
    }
    return object;
}

static void add_once(json_t *names, json_t *seen, const char *name)
{
    if (json_object_get(seen, name))
        return;
    json_object_set_new(seen, name, json_true());
    json_array_append_new(names, json_string(name));
}

json_t *catalog_differing_params(const catalog_t *catalog)
{
    json_t *names = or_die(json_array()), *seen = or_die(json_object());
    for (size_t i = 1; i < catalog->count; i++) {
        json_t *first = catalog->entries[0].trial->params, *own = catalog->entries[i].trial->params;
        size_t shared = 0;
        FOR_EACH_MEMBER (first, name, value) {
            const json_t *other = json_object_get(own, name);
            shared += other != NULL;
            if (!json_same_value(value, other))
                add_once(names, seen, name);
        }
        FOR_EACH_MEMBER (shared < json_object_size(own) ? own : NULL, name, unused)
            if (!json_object_get(first, name))
                add_once(names, seen, name);
    }
    json_decref(seen);
    return names;
}

typedef struct choosing {
    json_t *names, *seen;
    json_t *plain; /* names that imply no direction. Trials mostly have the same ones */
    size_t most;
    bool takes_any;
} choosing_t;

static bool has_best_value(const trial_record_t *record, const char *name, json_t *plain)
{
    if (record->metrics && record_describe_metric(record, name).direction)
        return true;
    if (json_object_get(plain, name))
        return false;
    if (metric_likely_direction(NULL, name))
        return true;
    json_object_set_new(plain, name, json_true());
    return false;
}

static void consider(choosing_t *choosing, const entry_t *entry, const char *name)
{
    if (!text_starts_with(name, SYSTEM_PREFIX)
        && (choosing->takes_any || has_best_value(&entry->trial->record, name, choosing->plain))
        && json_array_size(choosing->names) < choosing->most)
        add_once(choosing->names, choosing->seen, name);
}

json_t *catalog_leading_metrics(const catalog_t *catalog, size_t most)
{
    json_auto_t *seen = or_die(json_object()), *plain = or_die(json_object());
    choosing_t choosing = {or_die(json_array()), seen, plain, most, false};
    for (int pass = 0; pass < 2; pass++, choosing.takes_any = true) {
        for (size_t i = catalog->count; i-- > 0 && json_array_size(choosing.names) < most;) {
            const entry_t *entry = &catalog->entries[i];
            FOR_EACH_MEMBER (json_object_get(entry->overview, "metrics"), name, unused)
                consider(&choosing, entry, name);
        }
    }
    return choosing.names;
}
