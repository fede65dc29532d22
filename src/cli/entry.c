/* Opens one trial of a catalog, in as much detail as the command needs. */
#include "cli/catalog.h"
#include "formats/json_pick.h"
#include "store/file_names.h"
#include "store/record/annotations.h"
#include "store/views/views.h"
#include "tools/memory.h"

/* A larger file takes the slow way. */
enum {
    MOST_PICKED_BYTES = 4 << 20
};

/* clang-format off */
#define FOR_TABLE \
    {.key = "format"}, {.key = "id"}, {.key = "name"}, {.key = "experiment"}, {.key = "status"}, \
    {.key = "created"}, {.key = "world_size"}, {"metrics", .column = "higher_is_better"}, \
    {"attempts", .inside = attempt_in_brief}
/* clang-format on */

static const json_pick_t attempt_in_brief[] = {
    {.key = "first_step"}, {.key = "world_size"}, {.key = "unread_params"}, {0}};
static const json_pick_t record_for_table[] = {FOR_TABLE, {0}};
static const json_pick_t record_for_json[] = {
    FOR_TABLE, {.key = "failure"}, {.key = "lock_id"}, {0}};

static const json_pick_t overview_for_table[] = {{.key = "steps"},

                                                 {.key = "time_total_s"},
                                                 {"metrics", .column = "last"},
                                                 {0}};

/* NULL unless it is a valid object. One read is enough, since a part of a file would not be. */
static json_t *pick_from_file(int directory, const char *name, const json_pick_t *wanted,
                              scratch_t *scratch)
{
    char *text = or_die(buffer_room(&scratch->file, MOST_PICKED_BYTES + JSON_PICK_PADDING));
    int descriptor = openat(directory, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return NULL;
    ssize_t size = read(descriptor, text, MOST_PICKED_BYTES);
    close(descriptor);
    if (size <= 0 || *text != '{')
        return NULL;
    memset(text + size, 0, JSON_PICK_PADDING);
    buffer_clear(&scratch->column);
    return json_pick(text, (size_t)size, wanted, &scratch->column);
}

/* Of the metrics' descriptions, which are most of a record, a listing needs only the directions of
 * the program's own. */
static void restore_directions(json_t *record, const char *column)
{
    FOR_EACH_CELL (column, name) {
        const char *value = column_next_text(name);
        if ((*value != 't' && *value != 'f') || text_starts_with(name, SYSTEM_PREFIX))
            continue;
        if (!json_object_get(record, "metrics"))
            json_object_set_new(record, "metrics", or_die(json_object()));
        json_object_set_new(json_object_get(record, "metrics"), name,
                            or_die(json_pack("{sb}", "higher_is_better", *value == 't')));
    }
}

/* For a sound trial that has ended. The reader takes any other, and says what is wrong with it. */
static bool open_in_part(entry_t *entry, const char *path, int directory, detail_t detail,
                         scratch_t *scratch)
{
    bool for_table = detail == DETAIL_TABLE;
    json_auto_t *record = pick_from_file(directory, TRIAL_FILE,
                                         for_table ? record_for_table : record_for_json, scratch);
    if (!record)
        return false;
    restore_directions(record, buffer_text(&scratch->column));
    json_auto_t *params = pick_from_file(directory, PARAMS_FILE, NULL, scratch);
    /* The values of an earlier release's secrets are known only from its whole record. */
    bool has_failure = json_is_object(json_object_get(record, "failure"));
    if (!params || (has_failure && !json_object_get(record, "lock_id"))
        || !(entry->trial = reader_adopt_ended(path, record, params)))
        return false;
    entry->overview =
        pick_from_file(directory, OVERVIEW_FILE, for_table ? overview_for_table : NULL, scratch);
    if (!entry->overview) {
        entry->overview = overview_load(path);
    } else if (for_table) {
        entry->last_values = or_die(memory_zeroed(scratch->column.size + JSON_PICK_PADDING, 1));
        memcpy(entry->last_values, buffer_text(&scratch->column), scratch->column.size);
    }
    return true;
}

static train_status_t open_whole(entry_t *entry, const char *path)
{
    train_status_t status = train_trial_open(path, &entry->trial);
    if (status == TRAIN_OK)
        entry->overview = overview_load(path);
    else if (!path_exists(path_join(path, TRIAL_FILE).text))
        error_format("%s has no " TRIAL_FILE, path);
    return status;
}

train_status_t entry_open(entry_t *entry, const char *path, detail_t detail, scratch_t *scratch)
{
    if (detail == DETAIL_WHOLE)
        return open_whole(entry, path);
    int directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    bool is_open = directory >= 0 && open_in_part(entry, path, directory, detail, scratch);
    bool is_annotated = directory >= 0 && faccessat(directory, ANNOTATIONS_FILE, F_OK, 0) == 0;
    if (directory >= 0)
        close(directory);
    TRY(is_open ? TRAIN_OK : open_whole(entry, path));
    return is_annotated ? annotations_read(path, &entry->annotations) : TRAIN_OK;
}

void entry_close(entry_t *entry)
{
    train_trial_close(entry->trial);
    json_decref(entry->overview);
    json_decref(entry->annotations);
    free(entry->last_values);
}
