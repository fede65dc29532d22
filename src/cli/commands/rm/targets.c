#include "cli/commands/rm/targets.h"
#include "store/checkpoint/checkpoint.h"
#include "store/choice/lookup.h"
#include "store/file_names.h"
#include "tools/memory.h"

typedef enum meaning {
    MEANS_OTHER,
    MEANS_ID,
    MEANS_NAME,
    MEANS_SWEEP,
    MEANS_EXPERIMENT,
} meaning_t;

static const char *const meanings[] = {"", "the id", "the name", "the sweep", "the experiment"};

/* By the record, since "a b" and "a/b" both become a_b in a path. */
static meaning_t meaning_of(const train_trial_t *trial, const char *word)
{
    if (trial_is_copy(trial->info.directory, &trial->record))
        return MEANS_OTHER;
    if (text_equals(trial->info.experiment, word))
        return MEANS_EXPERIMENT;
    if (is_of_sweep(trial->info.name, word))
        return MEANS_SWEEP;
    if (text_equals(trial->info.name, word)
        || text_equals(path_base_name(trial->info.directory), word))
        return MEANS_NAME;
    return strlen(word) >= SHORTEST_ID_PREFIX && text_starts_with(trial->info.id, word)
               ? MEANS_ID
               : MEANS_OTHER;
}

static train_status_t add_trial(const train_trial_t *trial, strings_t *directories)
{
    const char *directory = trial->info.directory;
    if (!text_equals(path_absolute(directory).text, directory))
        return FAIL(TRAIN_ERR_SETTING,
                    "%.400s leads through a link, which rm does not follow, to %.400s", directory,
                    path_absolute(directory).text);
    if (trial_is_copy(directory, &trial->record))
        return FAIL(TRAIN_ERR_SETTING,
                    "%.800s has a " TRIAL_FILE ", but not that trial's name, so it may hold other "
                    "work too. Delete it by hand",
                    directory);
    for (size_t i = 0; i < directories->count; i++)
        if (text_equals(directories->all[i], directory))
            return TRAIN_OK;
    words_add(directories, "%s", directory);
    return TRAIN_OK;
}

static train_status_t check_readable(const catalog_t *found, const char *target)
{
    return found->had_trouble
               ? FAIL(TRAIN_ERR_FORMAT,
                      "'%.800s' may mean a trial that cannot be read. Delete that by hand", target)
               : TRAIN_OK;
}

static train_status_t check_all(const command_line_t *given, const char *target, const char *what,
                                size_t count)
{
    return flag_values(given, "all") ? TRAIN_OK
                                     : FAIL(TRAIN_ERR_SETTING,
                                            "'%.800s' is %s of %zu trial%s. Give --all if that is "
                                            "what you mean, or else ids",
                                            target, what, count, count == 1 ? "" : "s");
}

static train_status_t find_by_word(const command_line_t *given, const catalog_t *found,
                                   const char *word, strings_t *directories)
{
    const train_trial_t *first = NULL;
    meaning_t common = MEANS_OTHER;
    size_t count = 0;
    TRY(check_readable(found, word));
    for (size_t i = 0; i < found->count; i++) {
        const train_trial_t *trial = found->entries[i].trial;
        meaning_t meaning = meaning_of(trial, word);
        if (!meaning)
            continue;
        if (first && (meaning != common || meaning == MEANS_ID))
            return FAIL(TRAIN_ERR_SETTING,
                        "'%.200s' may be %s of %.300s, or %s of %.300s. Give a path", word,
                        meanings[common], first->info.directory, meanings[meaning],
                        trial->info.directory);
        first = first ? first : trial;
        common = meaning;
        count++;
        TRY(add_trial(trial, directories));
    }
    if (!count && found->unstarted.count)
        return TRAIN_OK;
    if (!count)
        return FAIL(TRAIN_ERR_FORMAT, "there is no trial %.200s in %.700s", word,
                    catalog_storage(given).text);
    return count > 1 || common >= MEANS_SWEEP ? check_all(given, word, meanings[common], count)
                                              : TRAIN_OK;
}

/* As "link/" and "link/." too, which the system would follow. */
static bool names_link(const char *target)
{
    path_t path = path_format("%s", target);
    for (size_t size = strlen(path.text);
         size > 1 && (path.text[size - 1] == '/' || text_equals(path.text + size - 2, "/."));)
        path.text[--size] = '\0';
    return path_is_link(path.text);
}

train_status_t rm_refuse_link(const char *path)
{
    return names_link(path)
               ? FAIL(TRAIN_ERR_SETTING, "%.400s is a link, which rm does not follow, to %.400s",
                      path, path_absolute(path).text)
               : TRAIN_OK;
}

static train_status_t find_by_path(const command_line_t *given, const catalog_t *found,
                                   const char *path, strings_t *directories)
{
    TRY(rm_refuse_link(path));
    TRY(check_readable(found, path));
    for (size_t i = 0; i < found->count; i++)
        TRY(add_trial(found->entries[i].trial, directories));
    bool is_one_trial =
        text_equals(found->entries[0].trial->info.directory, path_absolute(path).text);
    return is_one_trial ? TRAIN_OK : check_all(given, path, "a folder", found->count);
}

static bool has_directory(const catalog_t *catalog, const char *directory)
{
    for (size_t i = 0; i < catalog->count; i++)
        if (text_equals(catalog->entries[i].trial->info.directory, directory))
            return true;
    return false;
}

static void add_unstarted(const catalog_t *found, strings_t *unstarted)
{
    for (size_t i = 0; i < found->unstarted.count; i++)
        if (!path_is_link(found->unstarted.all[i]))
            words_add(unstarted, "%s", found->unstarted.all[i]);
    strings_sort_unique(unstarted);
}

train_status_t rm_find_trials(const command_line_t *given, const char *target,
                              strings_t *directories, strings_t *unstarted)
{
    if (!*target)
        return FAIL(TRAIN_ERR_SETTING, "a trial's name is empty");
    catalog_auto_t below = catalog_open_below(target), named = {0};
    add_unstarted(&below, unstarted);
    if (!below.count && !below.had_trouble && below.unstarted.count)
        return TRAIN_OK;
    if (!below.count && !below.had_trouble) {
        named = catalog_open_named(given, target);
        add_unstarted(&named, unstarted);
        return find_by_word(given, &named, target, directories);
    }
    TRY(find_by_path(given, &below, target, directories));
    if (strchr(target, '/'))
        return TRAIN_OK;
    named = catalog_open_named(given, target);
    for (size_t i = 0; i < named.count; i++) {
        const train_trial_t *trial = named.entries[i].trial;
        if (meaning_of(trial, target) && !has_directory(&below, trial->info.directory))
            return FAIL(TRAIN_ERR_SETTING,
                        "'%.200s' may be the folder here, or %s of %.600s. Give a path with a /",
                        target, meanings[meaning_of(trial, target)], trial->info.directory);
    }
    return TRAIN_OK;
}

bool rm_is_checkpoint_name(const char *name)
{
    static const char *const prefixes[] = {"", DAMAGED_PREFIX, DIVERGED_PREFIX, REWOUND_PREFIX};
    int64_t number = strchr(name, '_') ? checkpoint_number(name) : -1;
    for (size_t i = 0; number >= 0 && i < COUNT_OF(prefixes); i++)
        if (text_starts_with(name, prefixes[i])
            && text_equals(name + strlen(prefixes[i]), checkpoint_name(number).text))
            return true;
    return false;
}

train_status_t rm_check_writable(const char *directory)
{
    return faccessat(AT_FDCWD, directory, W_OK, AT_EACCESS) == 0
               ? TRAIN_OK
               : FAIL(TRAIN_ERR_IO, "cannot delete from %.800s: %s", directory, strerror(errno));
}

train_status_t rm_survey(const char *path, uint64_t *bytes)
{
    struct statx facts;
    if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_TYPE | STATX_SIZE, &facts) != 0)
        return FAIL(TRAIN_ERR_IO, "cannot examine %.800s: %s", path, strerror(errno));
    if (facts.stx_attributes & STATX_ATTR_MOUNT_ROOT)
        return FAIL(TRAIN_ERR_BUSY, "something is mounted at %.800s", path);
    if (!S_ISDIR(facts.stx_mode)) {
        *bytes += facts.stx_size;
        return TRAIN_OK;
    }
    if (is_named_like_trial(path) && path_exists(path_join(path, TRIAL_FILE).text))
        return FAIL(TRAIN_ERR_BUSY, "%.800s is another trial; move it out first", path);
    strings_auto_t names = {0};
    TRY(directory_list(path, "", &names));
    TRY(names.count ? rm_check_writable(path) : TRAIN_OK);
    for (size_t i = 0; i < names.count; i++)
        TRY(rm_survey(path_join(path, names.all[i]).text, bytes));
    return TRAIN_OK;
}
