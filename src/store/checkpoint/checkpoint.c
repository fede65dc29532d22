#include "store/checkpoint/checkpoint.h"

#include "formats/crc32c.h"
#include "store/checkpoint/given_scores.h"
#include "store/file_names.h"

enum {
    READ_BYTES = 256 << 10, /* still in the CPU's cache when it is summed */
    MOST_DIGITS = 20
};

/* Opening and syncing a file costs about as much as reading this many bytes. */
#define BYTES_PER_FILE 1e6

int64_t checkpoint_number(const char *name)
{
    int64_t index;
    const char *digits = strrchr(name, '_') + 1;
    return is_digit(*digits) && text_to_int(digits, &index) && index < INT32_MAX ? index : -1;
}

path_t checkpoint_name(int64_t number)
{
    return path_format(CHECKPOINT_PREFIX "%06" PRId64, number);
}

static int compare_indexes(const void *left, const void *right)
{
    int64_t a = checkpoint_number(*(char *const *)left),
            b = checkpoint_number(*(char *const *)right);
    return (a > b) - (a < b);
}

static train_status_t list_numbered(const char *directory, const char *prefix, const char *suffix,
                                    strings_t *names)
{
    TRY(directory_list(directory, prefix, names));
    size_t kept = 0;
    for (size_t i = 0; i < names->count; i++) {
        char *name = names->all[i], *end = name + strlen(name) - strlen(suffix);
        bool has_suffix = text_equals(end, suffix);
        *end = '\0';
        if (has_suffix && checkpoint_number(name) >= 0 && !strchr(name + strlen(prefix), '_')
            && strlen(name + strlen(prefix)) <= MOST_DIGITS)
            names->all[kept++] = name;
        else
            free(name);
    }
    if ((names->count = kept))
        qsort(names->all, kept, sizeof *names->all, compare_indexes);
    return TRAIN_OK;
}

train_status_t checkpoint_list(const char *trial_dir, strings_t *names)
{
    return list_numbered(trial_dir, CHECKPOINT_PREFIX, "", names);
}

train_status_t checkpoint_list_files(const char *directory, const char *suffix, strings_t *names)
{
    return list_numbered(directory, CHECKPOINT_PREFIX, suffix, names);
}

train_status_t checkpoint_next_name(const char *trial_dir, path_t *name)
{
    static const char *const prefixes[] = {CHECKPOINT_PREFIX, DAMAGED_PREFIX CHECKPOINT_PREFIX,
                                           DIVERGED_PREFIX CHECKPOINT_PREFIX,
                                           REWOUND_PREFIX CHECKPOINT_PREFIX};
    int64_t next = 0;
    for (size_t i = 0; i <= COUNT_OF(prefixes); i++) {
        strings_auto_t names = {0};
        TRY(i < COUNT_OF(prefixes) ? list_numbered(trial_dir, prefixes[i], "", &names)
                                   : given_scores_list(trial_dir, &names));
        next = MAX(next, names.count ? checkpoint_number(names.all[names.count - 1]) + 1 : 0);
    }
    *name = checkpoint_name(next);
    return TRAIN_OK;
}

static train_status_t find_below(const char *top, const char *relative, manifest_t *manifest);

static train_status_t find_entry(const char *top, const char *relative, manifest_t *manifest)
{
    path_t path = path_join(top, relative);
    struct stat facts;
    if (lstat(path.text, &facts) != 0)
        return FAIL(TRAIN_ERR_IO, "cannot examine %s: %s", path.text, strerror(errno));
    if (S_ISDIR(facts.st_mode)) {
        TRY(find_below(top, path_format("%s/", relative).text, manifest));
        return path_sync(path.text);
    }
    if (!S_ISREG(facts.st_mode) && !S_ISLNK(facts.st_mode))
        return FAIL(TRAIN_ERR_ARGUMENT, "%s is neither a file, a link nor a directory", path.text);
    if (!utf8_is_valid(relative, strlen(relative)) || text_equals(relative, MANIFEST_FILE)
        || text_equals(relative, SCORE_FILE))
        return FAIL(TRAIN_ERR_ARGUMENT,
                    "%s: a name in a checkpoint must be UTF-8, and neither " MANIFEST_FILE
                    " nor " SCORE_FILE,
                    path.text);
    return manifest_add_file(manifest,
                             &(manifest_file_t){NULL, (char *)relative, facts.st_size, 0, -1});
}

static train_status_t find_below(const char *top, const char *relative, manifest_t *manifest)
{
    strings_auto_t listing = {0};
    train_status_t status = directory_list(path_join(top, relative).text, "", &listing);
    for (size_t i = 0; status == TRAIN_OK && i < listing.count; i++)
        status = find_entry(top, path_format("%s%s", relative, listing.all[i]).text, manifest);
    return status;
}

train_status_t checkpoint_find_files(const char *directory, manifest_t *manifest)
{
    return find_below(directory, "", manifest);
}

static train_status_t checksum_contents(file_t *file, uint32_t *checksum, uint64_t *size)
{
    AUTO_FREE char *block = memory_resize(NULL, READ_BYTES);
    train_status_t status = block ? TRAIN_OK : FAIL_MEMORY();
    for (size_t got = READ_BYTES; status == TRAIN_OK && got == READ_BYTES; *size += got) {
        status = file_read_at(file, *size, block, READ_BYTES, &got);
        *checksum = crc32c(*checksum, block, got);
    }
    return status;
}

train_status_t checkpoint_locate_file(const char *directory, const manifest_file_t *entry,
                                      path_t *path)
{
    const char *relative = entry->path;
    if (!relative || *relative == '/' || strstr(path_format("/%s/", relative).text, "/../"))
        return FAIL(TRAIN_ERR_FORMAT, "the manifest of %s lists a file outside it", directory);
    *path = path_join(directory, relative);
    return TRAIN_OK;
}

train_status_t checkpoint_create_file(file_t *file, const char *path)
{
    train_status_t status = directory_create_alone(path_parent(path).text);
    return status == TRAIN_OK || errno == EEXIST
               ? file_open(file, path, O_WRONLY | O_CREAT | O_TRUNC)
               : status;
}

train_status_t checkpoint_open_file(file_t *file, const char *path)
{
    train_status_t status = file_open(file, path, O_RDONLY | O_NONBLOCK);
    if (status == TRAIN_ERR_IO && errno == ENOENT)
        return FAIL(TRAIN_ERR_FORMAT, "%s is missing", path);
    struct stat facts;
    if (status == TRAIN_OK && fstat(file->descriptor, &facts) == 0 && !S_ISREG(facts.st_mode))
        return file_close(file, FAIL(TRAIN_ERR_FORMAT, "%s is not a plain file", path));
    return status;
}

train_status_t checkpoint_read_range(file_t *file, uint64_t offset, void *to, size_t bytes)
{
    size_t got;
    TRY(file_read_at(file, offset, to, bytes, &got));
    return got == bytes ? TRAIN_OK : FAIL(TRAIN_ERR_FORMAT, "%s is cut short", file->path);
}

/* A link counts as the text that it holds. The sync comes after the read, which is what makes a
 * parallel file system fetch the pages that another host wrote. */
static train_status_t checksum_file(const char *directory, const manifest_file_t *entry, bool sync,
                                    uint32_t *checksum)
{
    path_t path, target;
    TRY(checkpoint_locate_file(directory, entry, &path));
    ssize_t link_size = readlink(path.text, target.text, sizeof target.text);
    uint64_t size = link_size > 0 ? (uint64_t)link_size : 0;
    *checksum = crc32c(0, target.text, size);
    if (link_size < 0) {
        file_t file;
        TRY(checkpoint_open_file(&file, path.text));
        if (sync)
            file_start_sync(&file);
        train_status_t status = checksum_contents(&file, checksum, &size);
        TRY(file_close(&file, status == TRAIN_OK && sync ? file_sync(&file) : status));
    }
    if ((int64_t)size != entry->size)
        return FAIL(TRAIN_ERR_FORMAT, "%s has %" PRIu64 " bytes, not %" PRId64, path.text, size,
                    entry->size);
    return TRAIN_OK;
}

static double cost_of(const manifest_file_t *entry, file_share_t share)
{
    bool is_skipped = share.skips_state && manifest_file_is_state(entry);
    return is_skipped ? 0 : BYTES_PER_FILE + (double)entry->size;
}

/* Lays the files end to end, and gives each to the rank whose stretch holds its middle. */
train_status_t checkpoint_read_share(const char *directory, const manifest_t *manifest,
                                     file_share_t share, int64_t *checksums)
{
    double total = 0, before = 0;
    for (size_t index = 0; index < manifest->files.count; index++)
        total += cost_of(&manifest->files.all[index], share);
    for (size_t index = 0; index < manifest->files.count; index++) {
        const manifest_file_t *entry = &manifest->files.all[index];
        if (share.skips_state && manifest_file_is_state(entry))
            continue;
        double place = (before + cost_of(entry, share) / 2) / total * share.size;
        before += cost_of(entry, share);
        if ((place > 0 && place < share.size ? (int)place : 0) != share.rank)
            continue;
        uint32_t checksum;
        TRY(checksum_file(directory, entry, checksums != NULL, &checksum));
        if (checksums)
            checksums[index] = checksum;
        else if (checksum != entry->crc32c)
            return FAIL(TRAIN_ERR_FORMAT, "%s/%s does not match its checksum", directory,
                        entry->path);
    }
    return TRAIN_OK;
}

train_status_t checkpoint_publish(const char *staging_dir, const manifest_t *manifest,
                                  const char *path)
{
    TRY(manifest_store(staging_dir, manifest));
    TRY(path_sync(staging_dir));
    TRY(path_rename(staging_dir, path));
    train_status_t status = path_sync(path_parent(path).text);
    if (status != TRAIN_OK)
        rename(path, staging_dir); /* a commit that fails must leave no checkpoint */
    return status;
}

train_status_t checkpoint_try_commit(const char *directory)
{
    path_t before = path_join(directory, PROBE_PREFIX "begun"),
           after = path_join(directory, PROBE_PREFIX "committed");
    directory_remove_prefixed(directory, PROBE_PREFIX);
    train_status_t status = directory_create_alone(before.text);
    if (status == TRAIN_OK)
        status = checkpoint_publish(before.text, &(manifest_t){0}, after.text);
    int cause = errno;
    path_discard(status == TRAIN_OK ? after.text : before.text);
    errno = cause;
    return status;
}

train_status_t checkpoint_load_newest(const char *trial_dir, const strings_t *names,
                                      manifest_t *manifest, int64_t *number)
{
    *number = -1;
    for (size_t i = names->count; i-- > 0;) {
        train_status_t status = manifest_load(path_join(trial_dir, names->all[i]).text, manifest);
        if (status == TRAIN_OK)
            *number = checkpoint_number(names->all[i]);
        if (status != TRAIN_ERR_FORMAT)
            return status;
    }
    return TRAIN_OK;
}

train_status_t checkpoint_set_aside(const char *trial_dir, const char *name, const char *prefix)
{
    return path_rename(path_join(trial_dir, name).text,
                       path_format("%s/%s%s", trial_dir, prefix, name).text);
}

train_status_t checkpoint_delete(const char *trial_dir, const char *name)
{
    path_t doomed = path_format("%s/" TRASH_PREFIX "%s", trial_dir, name);
    TRY(path_rename(path_join(trial_dir, name).text, doomed.text));
    return path_remove(doomed.text);
}
