#include "store/file_names.h"
#include "store/views/view.h"

/* Longer than a TensorBoard takes to move on from a file that was emptied. */
enum {
    KEEP_EMPTY_FILES_S = 600
};

/* Not by the clock alone: a restart may come within the second, or on a host that is behind. */
static path_t next_name(const strings_t *existing)
{
    int64_t stamp = time(NULL);
    for (size_t i = 0; i < existing->count; i++) {
        const char *digits = existing->all[i] + strlen(EVENTS_PREFIX);
        int64_t taken;
        if (number_parse_int(digits, digits + strnlen(digits, 10), &taken))
            stamp = MAX(stamp, taken + 1);
    }
    char host[64];
    text_file_name(host, sizeof host, host_name().text);
    return path_format(EVENTS_PREFIX "%010" PRId64 ".%s.%d.0", stamp, host, (int)getpid());
}

static train_status_t retire(const char *directory, const char *name)
{
    path_t path = path_join(directory, name), empty = path_join(directory, SCRATCH_PREFIX "empty");
    struct stat facts;
    if (stat(path.text, &facts) == 0 && facts.st_size == 0)
        return time(NULL) - facts.st_mtime > KEEP_EMPTY_FILES_S ? path_remove(path.text) : TRAIN_OK;
    TRY(file_store(empty.text, O_TRUNC | O_NOFOLLOW, "", 0, false));
    return path_rename(empty.text, path.text);
}

train_status_t event_files_add(const char *directory, file_t *draft, const char *keep_through)
{
    strings_auto_t existing = {0};
    train_status_t status = directory_list(directory, EVENTS_PREFIX, &existing);
    path_t path = path_join(directory, next_name(&existing).text);
    if (status == TRAIN_OK)
        status = path_rename(draft->path, path.text);
    for (size_t i = 0; status == TRAIN_OK && i < existing.count; i++)
        if (strcmp(existing.all[i], keep_through) > 0)
            status = retire(directory, existing.all[i]);
    TRY(file_close(draft, status));
    return file_open(draft, path.text, O_RDWR | O_APPEND);
}

uint64_t event_files_size(const char *directory)
{
    strings_auto_t names = {0};
    uint64_t size = 0;
    directory_list(directory, EVENTS_PREFIX, &names);
    for (size_t i = 0; i < names.count; i++) {
        struct stat facts;
        if (stat(path_join(directory, names.all[i]).text, &facts) == 0)
            size += (uint64_t)facts.st_size;
    }
    return size;
}
