/* Opens one trial of a catalog, in as much detail as the command needs. */
#include "cli/catalog.h"
#include "formats/json_trim.h"
#include "store/file_names.h"
#include "store/record/annotations.h"
#include "store/views/views.h"
#include "tools/memory.h"

/* A larger file takes the slow way. */
enum {
    MOST_TRIMMED_BYTES = 4 << 20
};

/* clang-format off */
#define WANTED(...) (const json_wanted_t[]){__VA_ARGS__, {0}}
#define OF_OWN_METRICS(...) {"metrics", .inside = WANTED({SYSTEM_PREFIX, WANTED({__VA_ARGS__}), .is_inverse = true})}

static const json_wanted_t *const of_record = WANTED(
    {.key = "format"}, {.key = "id"}, {.key = "name"}, {.key = "experiment"}, {.key = "status"},
    {.key = "created"}, {.key = "world_size"}, OF_OWN_METRICS(.key = "higher_is_better"),
    {"attempts", .inside = WANTED({.key = "first_step"}, {.key = "world_size"}, {.key = "unread_params"})});
static const json_wanted_t *const of_overview =
    WANTED({.key = "steps"}, {.key = "time_total_s"}, OF_OWN_METRICS("last", .is_bare = true));
/* clang-format on */

/* NULL unless it is a valid object. One read is enough, since a part of a file would not be. */
static json_t *read_in_part(int directory, const char *name, const json_wanted_t *wanted,
                            scratch_t *scratch)
{
    char *text = or_die(buffer_room(&scratch->file, MOST_TRIMMED_BYTES + 1));
    int descriptor = openat(directory, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return NULL;
    ssize_t size = read(descriptor, text, MOST_TRIMMED_BYTES);
    close(descriptor);
    text[MAX(size, 0)] = '\0';
    buffer_clear(&scratch->trimmed);
    if (*text == '{' && json_trim(text, wanted, &scratch->trimmed))
        return json_loadb(scratch->trimmed.data, scratch->trimmed.size, 0, NULL);
    return NULL;
}

/* For a sound trial that has ended. The reader takes any other, and says what is wrong with it. */
static bool open_for_table(entry_t *entry, const char *path, int directory, scratch_t *scratch)
{
    json_auto_t *record = read_in_part(directory, TRIAL_FILE, of_record, scratch);
    json_auto_t *params = read_in_part(directory, PARAMS_FILE, NULL, scratch);
    if (!record || !params || !(entry->trial = reader_adopt_ended(path, record, params)))
        return false;
    entry->overview = read_in_part(directory, OVERVIEW_FILE, of_overview, scratch);
    entry->overview = entry->overview ? entry->overview : overview_load(path);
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
    bool is_open =
        directory >= 0 && detail == DETAIL_TABLE && open_for_table(entry, path, directory, scratch);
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
}
