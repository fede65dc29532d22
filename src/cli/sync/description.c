#include "cli/sync/description.h"

#include "cli/sync/keys.h"
#include "store/file_names.h"
#include "tools/memory.h"

#include <pwd.h>

/* MLflow would cut a longer parameter in silence, and it would then seem to have changed. */
enum {
    MOST_VALUE_BYTES = 6000
};

void describe_text(json_t *pairs, const char *name, const char *text)
{
    if (!text)
        return;
    size_t size = strlen(text);
    bool is_cut = size > MOST_VALUE_BYTES;
    if (is_cut)
        for (size = MOST_VALUE_BYTES - strlen("..."); size && (text[size] & 0xc0) == 0x80;)
            size--;
    AUTO_FREE char *value = or_die(string_format("%.*s%s", (int)size, text, is_cut ? "..." : ""));
    AUTO_FREE char *key = key_for_name(name);
    json_object_set_new(pairs, key, or_die(json_text(value)));
}

void describe_value(json_t *pairs, const char *name, json_t *value)
{
    if (json_object_size(value)) {
        FOR_EACH_MEMBER (value, key, member) {
            AUTO_FREE char *inner = or_die(string_format("%s.%s", name, key));
            describe_value(pairs, inner, member);
        }
    } else if (json_is_string(value)) {
        describe_text(pairs, name, json_string_value(value));
    } else if (json_is_real(value)) { /* 1.0 is given as 1, so that it is not a change from that */
        char text[NUMBER_ROOM + 1];
        *number_format(text, json_real_value(value)) = '\0';
        describe_text(pairs, name, text);
    } else if (value) {
        AUTO_FREE char *text = or_die(json_to_text(value));
        describe_text(pairs, name, text);
    }
}

json_t *describe_params(const train_trial_t *trial)
{
    json_t *params = or_die(json_object());
    FOR_EACH_MEMBER (trial->params, name, value)
        describe_value(params, name, value);
    return params;
}

static void put_command(json_t *tags, const strings_t *command)
{
    if (!command->count)
        return;
    buffer_auto_t text = {0};
    buffer_append_command(&text, command->all);
    describe_text(tags, OWN_TAG "command", buffer_text(&text));
    describe_text(tags, "mlflow.source.name", command->all[0]);
    describe_text(tags, "mlflow.source.type", "LOCAL");
}

static void put_owner(json_t *tags, const char *directory)
{
    struct stat facts;
    struct passwd entry, *found = NULL;
    char room[4096];
    if (stat(directory, &facts) == 0
        && getpwuid_r(facts.st_uid, &entry, room, sizeof room, &found) == 0 && found)
        describe_text(tags, "mlflow.user", found->pw_name);
}

/* The program's own output stays where it is, since nobody knows what that holds. */
static void put_failure(json_t *tags, json_t *failure)
{
    FOR_EACH_MEMBER (failure, key, value)
        if (!json_is_null(value) && !text_equals(key, "last_lines"))
            describe_value(tags, path_format(OWN_TAG "failure.%s", key).text, value);
}

/* MLflow shows a description as Markdown. */
static void append_as_plain_markdown(buffer_t *out, const char *text)
{
    for (; *text; text++) {
        if (*text == '\n')
            buffer_append_text(out, "  \n");
        else if (strchr("\\`*_[]<>#!|~&", *text))
            buffer_printf(out, "&#%d;", *text);
        else
            buffer_append_char(out, *text);
    }
}

static void put_annotations(json_t *tags, const json_t *annotations)
{
    FOR_EACH_ITEM (json_object_get(annotations, "tags"), index, tag) {
        AUTO_FREE char *name = or_die(string_format(OWN_TAG "tag.%s", json_string_value(tag)));
        describe_text(tags, name, json_string_value(tag));
    }
    buffer_auto_t notes = {0};
    FOR_EACH_ITEM (json_object_get(annotations, "notes"), index, note) {
        time_t when = (time_t)fmin(fmax(json_get_number(note, "time", 0), 0), 1e11);
        struct tm parts;
        char date[64];
        strftime(date, sizeof date, "%Y-%m-%d %H:%M UTC", gmtime_r(&when, &parts));
        buffer_printf(&notes, "%s%s: ", index ? "\n\n" : "", date);
        append_as_plain_markdown(&notes, json_get_text(note, "text", ""));
    }
    describe_text(tags, NOTES_TAG, notes.size ? buffer_text(&notes) : NULL);
}

json_t *describe_tags(const train_trial_t *trial, const json_t *annotations)
{
    const trial_record_t *record = &trial->record;
    json_t *tags = or_die(json_object());
    describe_text(tags, OWN_TAG "id", record->id);
    describe_text(tags, OWN_TAG "status", trial->info.status);
    describe_text(tags, DIRECTORY_TAG, trial->info.directory);
    describe_text(tags, ATTEMPTS_TAG, path_format("%zu", record->attempts.count).text);
    describe_text(tags, OWN_TAG "world_size", path_format("%d", trial->info.world_size).text);
    describe_text(tags, OWN_TAG "slurm_job_id", record->slurm_job_id);
    describe_text(tags, "mlflow.source.git.commit", record->git_commit);
    describe_text(tags, OWN_TAG "parent", record_parent_checkpoint(record));
    buffer_auto_t unread = {0};
    record_list_unread(record, trial->params, &unread);
    describe_text(tags, OWN_TAG "unread_params", unread.size ? buffer_text(&unread) : NULL);
    put_command(tags, &record->command);
    put_owner(tags, trial->info.directory);
    if (json_object_size(record->metadata))
        describe_value(tags, OWN_TAG "metadata", record->metadata);
    put_failure(tags, json_object_get(record->source, "failure"));
    put_annotations(tags, annotations);
    return tags;
}

const char *describe_status(trial_status_t status)
{
    if (status == TRIAL_RUNNING)
        return "RUNNING";
    if (status == TRIAL_FAILED)
        return "FAILED";
    return trial_status_is_success(status) ? "FINISHED" : "KILLED";
}

double describe_end(const train_trial_t *trial)
{
    if (trial->status != TRIAL_DEAD && trial->record.ended > 0)
        return trial->record.ended;
    return fmax(trial->record.updated,
                path_modified(path_join(trial->info.directory, RESULTS_FILE).text));
}
