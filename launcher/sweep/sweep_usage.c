#include "config/param_tree.h"
#include "store/views/views.h"
#include "sweep/sweep.h"
#include "ui/terminal.h"

/* A domain may be an item of a list, or stand for an object with many names below it. Gives NULL if
 * the program has read any of those, and otherwise the record's hint. */
static const json_t *hint_if_unread(const trial_record_t *record, const char *domain)
{
    const json_t *unread =
        record->attempts.count ? record_last_attempt(record)->unread_params : NULL;
    const json_t *hint = NULL;
    FOR_EACH_MEMBER (record->given_params, name, value)
        if ((text_equals(name, domain) || param_is_below(name, domain)
             || (json_is_array(value) && param_is_below(domain, name)))
            && !(hint = json_object_get(unread, name)))
            return NULL;
    return hint;
}

static const char *nearest_metric(json_t *metrics, const char *wanted)
{
    const char *nearest = NULL;
    FOR_EACH_MEMBER (metrics, name, unused)
        if (!text_starts_with(name, SYSTEM_PREFIX)
            && (!nearest || text_distance(name, wanted) < text_distance(nearest, wanted)))
            nearest = name;
    return nearest;
}

static void note(struct usage *usage, bool is_used, int64_t index, path_t what, const char *verb,
                 const char *nearest)
{
    usage->is_used |= is_used;
    if (is_used || usage->was_missed)
        return;
    usage->was_missed = true;
    terminal_say("warning: trial %" PRId64 " has ended without %s%s", index, what.text,
                 nearest ? path_format("; the nearest that it %s is \"%s\"", verb, nearest).text
                         : "");
}

void sweep_note_usage(sweep_t *sweep, int64_t index)
{
    const sweep_trial_t *trial = &sweep->trials[index];
    const space_t *space = &sweep->file.space;
    const char *metric = sweep->file.metric;
    record_auto_t record = {0};
    if (!trial_status_is_success(trial->status)
        || record_load(trial->directory, &record) != TRAIN_OK)
        return;
    for (size_t d = 0; d < space->count; d++) {
        const json_t *hint = hint_if_unread(&record, space->all[d].name);
        if (space_uses(space, d, sweep_trial_values(sweep, index)))
            note(&sweep->usage[d], !hint, index,
                 path_format("reading the parameter \"%s\"", space->all[d].name), "read",
                 json_string_value(hint));
    }
    FOR_EACH_MEMBER (json_array_get(sweep->file.repeats, 0), name, value)
        if (index == 0 && hint_if_unread(&record, name))
            terminal_say("warning: trial 0 has ended without reading the parameter \"%s\", so its "
                         "repeats may all be alike",
                         name);
    json_auto_t *overview = metric ? overview_load(trial->directory) : NULL;
    json_t *metrics = json_object_get(overview, "metrics");
    if (metric)
        note(&sweep->usage[space->count], json_object_get(metrics, metric), index,
             path_format("logging the metric \"%s\"", metric), "logged",
             nearest_metric(metrics, metric));
}

bool sweep_check_usage(const sweep_t *sweep)
{
    const space_t *space = &sweep->file.space;
    bool is_sound = true;
    for (size_t d = 0; d <= space->count; d++) {
        if (sweep->usage[d].is_used || !sweep->usage[d].was_missed)
            continue;
        is_sound = false;
        if (d < space->count)
            terminal_say("no trial has read the parameter \"%s\", so none is named; check its name",
                         space->all[d].name);
        else
            terminal_say("no trial has logged the metric \"%s\", so none is named; check its name",
                         sweep->file.metric);
    }
    return is_sound;
}
