/* The facts about a trial that tables show. */
#include "cli/catalog.h"
#include "store/views/views.h"
#include "tools/memory.h"

json_t *entry_metric(const entry_t *entry, const char *name, const char *key)
{
    return json_object_get(json_object_get(json_object_get(entry->overview, "metrics"), name), key);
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

json_t *entry_to_json(const entry_t *entry)
{
    const train_trial_info_t *info = &entry->trial->info;
    json_t *metrics = json_object_get(entry->overview, "metrics");
    return json_pack(
        "{ss ss ss ss so sf si sI sf sO so sO?}", "id", info->id, "name", info->name, "experiment",
        info->experiment, "status", info->status, "directory", json_text(info->directory),
        "created", info->created, "world_size", info->world_size, "steps",
        (json_int_t)json_get_int(entry->overview, "steps", 0), "time_total_s",
        json_get_number(entry->overview, "time_total_s", 0), "params", entry->trial->params,
        "metrics", metrics ? json_incref(metrics) : json_object(), "failure",
        json_object_get(entry->trial->record.source, "failure"));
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
        json_t *pair[] = {catalog->entries[0].trial->params, catalog->entries[i].trial->params};
        for (int side = 0; side < 2; side++)
            FOR_EACH_MEMBER (pair[side], name, value)
                if (!json_same_value(value, json_object_get(pair[!side], name)))
                    add_once(names, seen, name);
    }
    json_decref(seen);
    return names;
}

json_t *catalog_leading_metrics(const catalog_t *catalog, size_t most)
{
    json_t *names = or_die(json_array()), *seen = or_die(json_object());
    for (int any = 0; any < 2; any++) {
        for (size_t i = catalog->count; i-- > 0 && json_array_size(names) < most;) {
            const entry_t *entry = &catalog->entries[i];
            FOR_EACH_MEMBER (json_object_get(entry->overview, "metrics"), name, unused)
                if (json_array_size(names) < most && !text_starts_with(name, SYSTEM_PREFIX)
                    && (any || metric_likely_direction(&entry->trial->record, name)))
                    add_once(names, seen, name);
        }
    }
    json_decref(seen);
    return names;
}
