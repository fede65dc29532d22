#include "cli/catalog.h"

#include "store/choice/lookup.h"
#include "store/file_names.h"
#include "store/record/trial.h"
#include "tools/memory.h"

#include <dirent.h>

/* Threads matter most where each file means a wait for a network file system. */
enum {
    MOST_THREADS = 8,
    TRIALS_PER_THREAD = 64
};

bool is_named_like_trial(const char *path)
{
    const char *id = strrchr(path, '_');
    return id && strlen(id + 1) == ID_LENGTH && strspn(id + 1, "0123456789abcdef") == ID_LENGTH;
}

static void find_below(const char *directory, int depth, json_t *found);

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static int compare_inodes(const struct dirent **a, const struct dirent **b)
{
    return ((*a)->d_ino > (*b)->d_ino) - ((*a)->d_ino < (*b)->d_ino);
}

/* In the order of the inodes, which is about that in which the files lie on disk and in memory. */
static void find_inside(const char *directory, int depth, json_t *found)
{
    struct dirent **entries = NULL;
    int count = scandir(directory, &entries, is_visible, compare_inodes), cause = errno;
    if (count < 0 && path_is_directory(directory))
        say("cannot list %s: %s", directory, strerror(cause));
    for (int i = 0; i < count; i++) {
        path_t path = path_join(directory, entries[i]->d_name);
        /* It counts whatever is in it, so a look inside can be spared. */
        if (!depth && entries[i]->d_type == DT_DIR && is_named_like_trial(entries[i]->d_name))
            json_array_append_new(found, json_text(path.text));
        else
            find_below(path.text, depth, found);
        free(entries[i]);
    }
    free(entries);
}

/* A directory that is named like a trial counts as one, so that one with no record is reported. */
static void find_below(const char *directory, int depth, json_t *found)
{
    if (path_exists(path_join(directory, TRIAL_FILE).text)) {
        json_array_append_new(found, json_text(directory));
        return;
    }
    size_t before = json_array_size(found);
    if (depth > 0)
        find_inside(directory, depth - 1, found);
    if (json_array_size(found) == before && is_named_like_trial(directory)
        && path_is_directory(directory))
        json_array_append_new(found, json_text(directory));
}

typedef struct loading {
    const json_t *directories;
    detail_t detail;
    entry_t *entries;
    char **errors;
    atomic_size_t next;
} loading_t;

static void *load_some(void *data)
{
    loading_t *loading = data;
    scratch_t scratch = {0};
    for (size_t i;
         (i = atomic_fetch_add(&loading->next, 1)) < json_array_size(loading->directories);) {
        const char *directory = json_string_value(json_array_get(loading->directories, i));
        if (entry_open(&loading->entries[i], directory, loading->detail, &scratch) != TRAIN_OK)
            loading->errors[i] = or_die(string_copy(train_last_error()));
    }
    buffer_free(&scratch.file);
    buffer_free(&scratch.trimmed);
    return NULL;
}

static int compare_ages(const void *left, const void *right)
{
    const train_trial_info_t *a = &((const entry_t *)left)->trial->info,
                             *b = &((const entry_t *)right)->trial->info;
    return a->created != b->created ? (a->created < b->created ? -1 : 1)
                                    : strcmp(a->directory, b->directory);
}

static void add_entry(catalog_t *catalog, entry_t entry)
{
    ARRAY_NEED(catalog->entries, catalog->capacity, catalog->count + 1);
    catalog->entries[catalog->count++] = entry;
}

static void sort_by_age(catalog_t *catalog)
{
    ARRAY_SORT(catalog->entries, catalog->count, compare_ages);
}

static catalog_t load(const json_t *directories, detail_t detail)
{
    size_t count = json_array_size(directories), started = 0;
    loading_t loading = {directories, detail, or_die(memory_zeroed(count, sizeof(entry_t))),
                         or_die(memory_zeroed(count, sizeof(char *))), 0};
    pthread_t threads[MOST_THREADS];
    size_t wanted = MIN(MIN(count / TRIALS_PER_THREAD, MOST_THREADS),
                        (size_t)sysconf(_SC_NPROCESSORS_ONLN) - 1);
    while (started < wanted
           && thread_start(&threads[started], "load", load_some, &loading) == TRAIN_OK)
        started++;
    load_some(&loading);
    while (started)
        pthread_join(threads[--started], NULL);

    catalog_t catalog = {0};
    for (size_t i = 0; i < count; i++) {
        const char *directory = json_string_value(json_array_get(directories, i));
        bool never_started = loading.errors[i] && trial_never_started(directory);
        if (never_started)
            words_add(&catalog.unstarted, "%s", directory);
        else if (loading.errors[i])
            say("%s", loading.errors[i]);
        if (loading.entries[i].trial)
            add_entry(&catalog, loading.entries[i]);
        catalog.had_trouble |= loading.errors[i] && !never_started;
        free(loading.errors[i]);
    }
    free(loading.entries);
    free(loading.errors);
    sort_by_age(&catalog);
    return catalog;
}

/* From the path alone, which holds the name made safe, the id, and the experiment. */
static bool may_be_meant(const char *directory, const char *target)
{
    char safe[NAME_BYTES_IN_PATH + 1];
    text_file_name(safe, sizeof safe, target);
    const char *name = path_base_name(directory), *id = strrchr(name, '_');
    return text_equals(name, target)
           || text_equals(path_base_name(path_parent(directory).text), safe)
           || (id && strlen(target) >= SHORTEST_ID_PREFIX && text_starts_with(id + 1, target))
           || (id && text_starts_with(name, safe)
               && (name + strlen(safe) == id || is_index_in_sweep(name + strlen(safe), id)));
}

json_t *storage_find_trials(const char *storage, const char *target)
{
    json_t *found = or_die(json_array());
    find_below(storage, 2, found);
    for (size_t i = json_array_size(found); target && i-- > 0;)
        if (!may_be_meant(json_string_value(json_array_get(found, i)), target))
            json_array_remove(found, i);
    return found;
}

/* Where a storage is given, a bare word means a trial of that before a folder that is no trial. */
static json_t *find_target(const command_line_t *given, const char *storage, const char *target)
{
    json_auto_t *below = or_die(json_array());
    path_t folder = path_absolute(target ? target : ".");
    if (target && path_is_sweep(folder.text)) {
        const char *name = path_base_name(folder.text);
        return storage_find_trials(
            path_parent(folder.text).text,
            path_format("%.*s", (int)(strlen(name) - strlen(SWEEP_SUFFIX)), name).text);
    }
    if (target && path_is_directory(target))
        find_below(folder.text, 2, below);
    if (target && json_array_size(below)
        && (!flag_values(given, "storage") || strchr(target, '/')
            || path_exists(path_join(target, TRIAL_FILE).text)))
        return json_incref(below);
    json_auto_t *named = storage_find_trials(storage, target);
    return json_incref(json_array_size(named) ? named : below);
}

/* A copy has its original's id and name, and must not be taken for it. */
static void drop_copies(catalog_t *found)
{
    json_auto_t *originals = or_die(json_object());
    for (size_t i = 0; i < found->count; i++) {
        const train_trial_t *trial = found->entries[i].trial;
        if (!trial_is_copy(trial->info.directory, &trial->record))
            json_object_set_new(originals, trial->info.id, json_true());
    }
    size_t kept = 0;
    for (size_t i = 0; i < found->count; i++) {
        const train_trial_t *trial = found->entries[i].trial;
        if (json_object_get(originals, trial->info.id)
            && trial_is_copy(trial->info.directory, &trial->record))
            entry_close(&found->entries[i]);
        else
            found->entries[kept++] = found->entries[i];
    }
    found->count = kept;
}

static void add_target(catalog_t *catalog, const command_line_t *given, const char *target,
                       bool only_newest, detail_t detail)
{
    path_t storage = catalog_storage(given);
    json_auto_t *directories = find_target(given, storage.text, target);
    catalog_t found = load(directories, detail);
    if (target || only_newest)
        drop_copies(&found);
    if (json_array_size(directories) == found.unstarted.count)
        say("there is no trial%s%s in %s", target ? " " : "", target ? target : "", storage.text);
    /* Another trial's damage does not fail a command about the newest good one. */
    catalog->had_trouble |=
        only_newest ? !found.count : found.had_trouble || (target && !found.count);
    for (size_t i = 0; i < found.count; i++) {
        if (only_newest && i + 1 < found.count)
            entry_close(&found.entries[i]);
        else
            add_entry(catalog, found.entries[i]);
    }
    free(found.entries);
    strings_free(&found.unstarted);
}

path_t catalog_storage(const command_line_t *given)
{
    const char *variable = getenv("TRAIN_STORAGE");
    const char *chosen =
        flag_text(given, "storage", variable && *variable ? variable : DEFAULT_STORAGE);
    if (path_refuse_url(chosen, "--storage") != TRAIN_OK)
        exit(complain(EXIT_USAGE));
    return path_absolute(chosen);
}

path_t storage_of(const command_line_t *given, const char *directory, const trial_record_t *record)
{
    path_t parent = path_parent(directory), storage = path_parent(parent.text);
    settings_t there = {.storage = storage.text};
    path_t expected = experiment_directory(&there, record->experiment ? record->experiment : "");
    return text_equals(expected.text, parent.text) ? storage : catalog_storage(given);
}

static catalog_t open_targets(const command_line_t *given, bool only_newest, detail_t detail)
{
    catalog_t catalog = {0};
    for (size_t i = 0; i < MAX(json_array_size(given->targets), 1); i++)
        add_target(&catalog, given, json_string_value(json_array_get(given->targets, i)),
                   only_newest, detail);
    if (json_array_size(given->targets) < 2)
        return catalog;
    sort_by_age(&catalog);
    size_t kept = 0;
    for (size_t i = 0; i < catalog.count; i++) {
        if (kept && !compare_ages(&catalog.entries[kept - 1], &catalog.entries[i]))
            entry_close(&catalog.entries[i]);
        else
            catalog.entries[kept++] = catalog.entries[i];
    }
    catalog.count = kept;
    return catalog;
}

catalog_t catalog_open(const command_line_t *given, bool only_newest)
{
    return open_targets(given, only_newest, DETAIL_WHOLE);
}

catalog_t catalog_list(const command_line_t *given, detail_t detail)
{
    return open_targets(given, false, detail);
}

catalog_t catalog_open_target(const command_line_t *given, const char *target, bool only_newest)
{
    catalog_t catalog = {0};
    add_target(&catalog, given, target, only_newest, DETAIL_WHOLE);
    return catalog;
}

catalog_t catalog_open_below(const char *path)
{
    json_auto_t *directories = or_die(json_array());
    if (path_is_directory(path))
        find_below(path_absolute(path).text, 2, directories);
    return load(directories, DETAIL_WHOLE);
}

catalog_t catalog_open_named(const command_line_t *given, const char *word)
{
    json_auto_t *directories = storage_find_trials(catalog_storage(given).text, word);
    return load(directories, DETAIL_WHOLE);
}

void catalog_close(catalog_t *catalog)
{
    for (size_t i = 0; i < catalog->count; i++)
        entry_close(&catalog->entries[i]);
    free(catalog->entries);
    strings_free(&catalog->unstarted);
}
