#include "store/checkpoint/checkpoint.h"

#include "base/json.h"
#include "base/memory.h"
#include "base/number/number.h"
#include "base/text.h"
#include "formats/crc32c.h"
#include "store/file_names.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MANIFEST_FORMAT = 1,
    READ_BYTES = 1 << 20
};

/* Opening and syncing a file costs about as much as reading this many bytes. */
#define BYTES_PER_FILE 1e6

static int64_t index_of(const char *name)
{
    int64_t index;
    const char *digits = strrchr(name, '_') + 1;
    return is_digit(*digits) && text_to_int(digits, &index) && index < INT32_MAX ? index : -1;
}

static int compare_indexes(const void *left, const void *right)
{
    int64_t a = index_of(*(char *const *)left), b = index_of(*(char *const *)right);
    return (a > b) - (a < b);
}

static train_status_t list_numbered(const char *trial_dir, const char *prefix, strings_t *names)
{
    TRY(directory_list(trial_dir, prefix, names));
    size_t kept = 0;
    for (size_t i = 0; i < names->count; i++) {
        char *name = names->all[i];
        if (index_of(name) >= 0 && !strchr(name + strlen(prefix), '_'))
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
    return list_numbered(trial_dir, CHECKPOINT_PREFIX, names);
}

train_status_t checkpoint_next_name(const char *trial_dir, path_t *name)
{
    static const char *const prefixes[] = {CHECKPOINT_PREFIX, DAMAGED_PREFIX CHECKPOINT_PREFIX};
    int64_t next = 0;
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        strings_t names;
        train_status_t status = list_numbered(trial_dir, prefixes[i], &names);
        if (status == TRAIN_OK && names.count)
            next = MAX(next, index_of(names.all[names.count - 1]) + 1);
        strings_free(&names);
        TRY(status);
    }
    *name = path_format(CHECKPOINT_PREFIX "%06" PRId64, next);
    return TRAIN_OK;
}

static train_status_t find_below(const char *top, const char *relative, json_t *files);

static train_status_t find_entry(const char *top, const char *relative, json_t *files)
{
    path_t path = path_join(top, relative);
    struct stat facts;
    if (lstat(path.text, &facts) != 0)
        return FAIL(TRAIN_ERR_IO, "cannot examine %s: %s", path.text, strerror(errno));
    if (S_ISDIR(facts.st_mode)) {
        TRY(find_below(top, path_format("%s/", relative).text, files));
        return path_sync(path.text);
    }
    if (!S_ISREG(facts.st_mode) && !S_ISLNK(facts.st_mode))
        return FAIL(TRAIN_ERR_ARGUMENT, "%s is neither a file, a link nor a directory", path.text);
    if (!utf8_is_valid(relative, strlen(relative)) || text_equals(relative, MANIFEST_FILE))
        return FAIL(TRAIN_ERR_ARGUMENT,
                    "%s: a name in a checkpoint must be UTF-8, and not " MANIFEST_FILE, path.text);
    json_t *file = json_pack("{ss sI}", "path", relative, "size", (json_int_t)facts.st_size);
    return json_array_append_new(files, file) == 0 ? TRAIN_OK : FAIL_MEMORY();
}

static train_status_t find_below(const char *top, const char *relative, json_t *files)
{
    strings_t listing;
    train_status_t status = directory_list(path_join(top, relative).text, "", &listing);
    for (size_t i = 0; status == TRAIN_OK && i < listing.count; i++)
        status = find_entry(top, path_format("%s%s", relative, listing.all[i]).text, files);
    strings_free(&listing);
    return status;
}

train_status_t checkpoint_find_files(const char *directory, json_t **files)
{
    *files = json_array();
    return *files ? find_below(directory, "", *files) : FAIL_MEMORY();
}

static train_status_t checksum_contents(file_t *file, uint32_t *checksum, uint64_t *size)
{
    char *block = memory_resize(NULL, READ_BYTES);
    train_status_t status = block ? TRAIN_OK : FAIL_MEMORY();
    for (size_t got = READ_BYTES; status == TRAIN_OK && got == READ_BYTES; *size += got) {
        status = file_read_at(file, *size, block, READ_BYTES, &got);
        *checksum = crc32c(*checksum, block, got);
    }
    free(block);
    return status;
}

/* A link counts as the text that it holds. The sync comes after the read, which is what makes a
 * parallel file system fetch the pages that another host wrote. */
static train_status_t checksum_file(const char *directory, const json_t *entry, bool sync,
                                    uint32_t *checksum)
{
    path_t path = path_join(directory, json_get_text(entry, "path", "")), target;
    ssize_t link_size = readlink(path.text, target.text, sizeof target.text);
    uint64_t size = link_size > 0 ? (uint64_t)link_size : 0;
    *checksum = crc32c(0, target.text, size);
    if (link_size < 0 && errno == ENOENT)
        return FAIL(TRAIN_ERR_FORMAT, "%s is missing", path.text);
    if (link_size < 0) {
        file_t file;
        TRY(file_open(&file, path.text, O_RDONLY));
        train_status_t status = checksum_contents(&file, checksum, &size);
        TRY(file_close(&file, status == TRAIN_OK && sync ? file_sync(&file) : status));
    }
    int64_t expected = json_get_int(entry, "size", -1);
    if ((int64_t)size != expected)
        return FAIL(TRAIN_ERR_FORMAT, "%s has %" PRIu64 " bytes, not %" PRId64, path.text, size,
                    expected);
    return TRAIN_OK;
}

static double cost_of(const json_t *entry)
{
    return BYTES_PER_FILE + (double)json_get_int(entry, "size", 0);
}

/* Lays the files end to end, and gives each to the rank whose stretch holds its middle. With
 * `checksums` it seals them; without, it verifies them. */
static train_status_t read_share(const char *directory, const json_t *files, int rank, int size,
                                 int64_t *checksums)
{
    size_t index;
    const json_t *entry;
    double total = 0, before = 0;
    json_array_foreach (files, index, entry)
        total += cost_of(entry);
    json_array_foreach (files, index, entry) {
        double place = (before + cost_of(entry) / 2) / total * size;
        before += cost_of(entry);
        if ((place > 0 && place < size ? (int)place : 0) != rank)
            continue;
        uint32_t checksum;
        TRY(checksum_file(directory, entry, checksums != NULL, &checksum));
        if (checksums)
            checksums[index] = checksum;
        else if (checksum != json_get_int(entry, "crc32c", -1))
            return FAIL(TRAIN_ERR_FORMAT, "%s/%s does not match its checksum", directory,
                        json_get_text(entry, "path", ""));
    }
    return TRAIN_OK;
}

train_status_t checkpoint_seal_share(const char *directory, const json_t *files, int rank, int size,
                                     int64_t *checksums)
{
    return read_share(directory, files, rank, size, checksums);
}

train_status_t checkpoint_verify_share(const char *directory, const json_t *files, int rank,
                                       int size)
{
    return read_share(directory, files, rank, size, NULL);
}

/* Over the manifest's one-line form, without the member that holds the result. */
static train_status_t checksum_manifest(json_t *manifest, uint32_t *checksum)
{
    json_object_del(manifest, "crc32c");
    char *text = json_to_text(manifest);
    if (!text)
        return FAIL_MEMORY();
    *checksum = crc32c(0, text, strlen(text));
    free(text);
    return TRAIN_OK;
}

train_status_t checkpoint_publish(const char *staging_dir, json_t *manifest, const char *path)
{
    uint32_t checksum;
    if (json_object_set_new(manifest, "format", json_integer(MANIFEST_FORMAT)) != 0)
        return FAIL_MEMORY();
    TRY(checksum_manifest(manifest, &checksum));
    if (json_object_set_new(manifest, "crc32c", json_integer(checksum)) != 0)
        return FAIL_MEMORY();
    TRY(json_store(path_join(staging_dir, MANIFEST_FILE).text, manifest, true));
    TRY(path_sync(staging_dir));
    TRY(path_rename(staging_dir, path));
    train_status_t status = path_sync(path_parent(path).text);
    if (status != TRAIN_OK)
        rename(path, staging_dir); /* a commit that fails must leave no checkpoint */
    return status;
}

static train_status_t check_manifest(const char *path, json_t *manifest)
{
    int64_t stated = json_get_int(manifest, "crc32c", -1);
    uint32_t checksum;
    TRY(checksum_manifest(manifest, &checksum));
    if (checksum != stated)
        return FAIL(TRAIN_ERR_FORMAT, "%s does not match its checksum", path);
    /* Not TRAIN_ERR_FORMAT, which would get a good checkpoint set aside. */
    if (json_get_int(manifest, "format", 0) != MANIFEST_FORMAT)
        return FAIL(TRAIN_ERR_STATE, "%s needs a later libtrain than " TRAIN_VERSION, path);
    return TRAIN_OK;
}

train_status_t checkpoint_load_manifest(const char *directory, json_t **out)
{
    path_t path = path_join(directory, MANIFEST_FILE);
    if (!path_exists(path.text) && errno == ENOENT)
        return FAIL(TRAIN_ERR_FORMAT, "%s is missing", path.text);
    json_t *manifest;
    TRY(json_load_object(path.text, &manifest));
    train_status_t status = check_manifest(path.text, manifest);
    if (status == TRAIN_OK)
        *out = manifest;
    else
        json_decref(manifest);
    return status;
}

train_status_t checkpoint_set_aside(const char *trial_dir, const char *name)
{
    return path_rename(path_join(trial_dir, name).text,
                       path_format("%s/" DAMAGED_PREFIX "%s", trial_dir, name).text);
}

train_status_t checkpoint_delete(const char *trial_dir, const char *name)
{
    path_t doomed = path_format("%s/" SCRATCH_PREFIX "%s", trial_dir, name);
    TRY(path_rename(path_join(trial_dir, name).text, doomed.text));
    return path_remove(doomed.text);
}
