/* What the page says of a trial, apart from what it logged. */
#include "cli/report/report.h"
#include "store/checkpoint/manifest.h"
#include "store/record/annotations.h"
#include "tools/memory.h"

#include <stdarg.h>

enum {
    MOST_ERROR_BYTES = 1 << 20
};

void facts_note_damage(json_t *facts, const char *format, ...)
{
    char text[2 * ERROR_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    json_array_append_new(json_object_get(facts, "damage"), json_text(text));
}

/* Each value is given as JSON in a string, since a browser rounds whole numbers above 2^53. */
static void flatten(json_t *flat, const char *prefix, json_t *params)
{
    FOR_EACH_MEMBER (params, key, value) {
        AUTO_FREE char *name = or_die(string_format("%s%s%s", prefix, *prefix ? "." : "", key));
        if (json_object_size(value)) {
            flatten(flat, name, value);
            continue;
        }
        AUTO_FREE char *text = or_die(json_to_text(value));
        json_array_append_new(flat, json_pack("[oo]", json_text(name), json_text(text)));
    }
}

static void copy_members(json_t *to, const json_t *from, const char *const *keys)
{
    for (; *keys; keys++)
        if (json_object_get(from, *keys))
            json_object_set(to, *keys, json_object_get(from, *keys));
}

static json_t *list_attempts(const trial_record_t *record)
{
    static const char *const keys[] = {"started",    "ended",   "status", "world_size",
                                       "first_step", "failure", NULL};
    json_t *list = or_die(json_array());
    FOR_EACH_ITEM (json_object_get(record->source, "attempts"), index, attempt) {
        json_t *own = or_die(json_object());
        copy_members(own, attempt, keys);
        json_array_append_new(list, own);
    }
    return list;
}

static json_t *list_checkpoints(train_trial_t *trial, json_t *facts)
{
    json_t *list = or_die(json_array());
    const train_checkpoint_info_t *info;
    for (size_t i = 0; train_trial_checkpoint(trial, i, &info) == TRAIN_OK && info; i++) {
        manifest_auto_t manifest = {0};
        if (manifest_load(info->directory, &manifest) == TRAIN_OK)
            json_array_append_new(
                list, json_pack("{so sI sI sf}", "name", json_text(path_base_name(info->directory)),
                                "next_step", (json_int_t)info->next_step, "bytes",
                                (json_int_t)info->bytes, "created", manifest.created));
        else if (trial->status != TRIAL_RUNNING) /* else retention may be deleting it */
            facts_note_damage(facts, "%s", train_last_error());
    }
    return list;
}

json_t *report_facts(const entry_t *entry)
{
    static const char *const recorded[] = {"updated", "failure", "goodput", "git_commit", NULL};
    train_trial_t *trial = entry->trial;
    const train_trial_info_t *info = &trial->info;
    buffer_auto_t command = {0}, error = {0};
    if (trial->record.command.count)
        buffer_append_command(&command, trial->record.command.all);
    json_t *facts = or_die(json_pack(
        "{ss ss ss ss so so si si si so s[] s[] s[] s[] s[] s[]}", "id", info->id, "name",
        info->name, "experiment", info->experiment, "status", info->status, "directory",
        json_text(info->directory), "command", json_text(buffer_text(&command)), "world_size",
        info->world_size, "steps", 0, "seconds", 0, "attempts", list_attempts(&trial->record),
        "params", "results", "odd_ranks", "damage", "tags", "notes"));
    copy_members(facts, trial->record.source, recorded);
    flatten(json_object_get(facts, "params"), "", trial->params);
    json_object_set_new(facts, "unread", trial_unread_params(trial));
    json_object_set_new(facts, "checkpoints", list_checkpoints(trial, facts));
    if (trial_append_error(trial, MOST_ERROR_BYTES, &error) == TRAIN_OK)
        json_object_set_new(facts, "error", json_text(buffer_text(&error)));
    if (trial->record.dropped > 0)
        facts_note_damage(facts, "%" PRId64 " logged values were lost", trial->record.dropped);

    json_auto_t *annotations = NULL;
    if (annotations_read(info->directory, &annotations) == TRAIN_OK)
        copy_members(facts, annotations, (const char *const[]){"tags", "notes", NULL});
    else
        facts_note_damage(facts, "%s", train_last_error());
    return facts;
}
