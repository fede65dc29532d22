#include "base/files/file.h"

#include "base/files/ownership.h"
#include "base/text.h"

#include <dirent.h>
#include <math.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

static atomic_int unwatched;
static atomic_int *_Atomic open_calls = &unwatched;

void file_count_calls_in(atomic_int *count)
{
    atomic_store(&open_calls, count);
}

static atomic_int *call_begin(void)
{
    atomic_int *count = atomic_load(&open_calls);
    atomic_fetch_add(count, 1);
    return count;
}

static void call_end(atomic_int **count)
{
    atomic_fetch_sub(*count, 1);
}

/* Counts the rest of the block as one call. */
#define COUNT_CALL() AUTO(call_end) __attribute__((unused)) atomic_int *counted = call_begin()

static train_status_t cannot(const char *verb, const char *path)
{
    return FAIL(TRAIN_ERR_IO, "cannot %s %.800s: %s", verb, path, strerror(errno));
}

train_status_t file_open(file_t *file, const char *path, int flags)
{
    COUNT_CALL();
    *file = (file_t){0};
    if ((flags & O_ACCMODE) != O_RDONLY && (flags & (O_APPEND | O_NOFOLLOW))) {
        TRY(file_make_own(path, !(flags & O_TRUNC)));
        flags |= O_NOFOLLOW;
    }
    char *name = string_copy(path);
    if (!name)
        return FAIL_MEMORY();
    int descriptor = fault_fires("open", path) ? -1 : open(path, flags | O_CLOEXEC, 0666);
    if (descriptor < 0) {
        free(name);
        return cannot(flags & O_CREAT ? "create" : "open", path);
    }
    off_t end = flags & O_APPEND ? lseek(descriptor, 0, SEEK_END) : 0;
    *file = (file_t){descriptor, name, end > 0 ? (uint64_t)end : 0};
    return TRAIN_OK;
}

train_status_t file_write(file_t *file, const void *data, size_t size)
{
    COUNT_CALL();
    const char *next = data;
    while (size) {
        ssize_t written =
            fault_fires("write", file->path) ? -1 : write(file->descriptor, next, size);
        if (written < 0 && errno == EINTR)
            continue;
        if (written < 0)
            return cannot("write", file->path);
        next += written;
        file->size += (uint64_t)written;
        size -= (size_t)written;
    }
    return TRAIN_OK;
}

/* The kernel then uses the same pages again. A new one can cost a virtual machine several times as
 * much as the write that fills it, and a job's cgroup is charged for all of them. */
train_status_t file_append(file_t *file, const void *data, size_t size)
{
    const uint64_t piece = 1 << 20;
    uint64_t began_in = file->size / piece * piece;
    TRY(file_write(file, data, size));
    uint64_t ends_in = file->size / piece * piece;
    if (ends_in == began_in)
        return TRAIN_OK;
    /* The advice starts to write dirty pages, and drops only clean ones, so a piece needs it twice.
     */
    COUNT_CALL();
    uint64_t from = began_in - MIN(began_in, 2 * piece);
    posix_fadvise(file->descriptor, (off_t)from, (off_t)(ends_in - from), POSIX_FADV_DONTNEED);
    return TRAIN_OK;
}

train_status_t file_write_at(file_t *file, uint64_t offset, const void *data, size_t size)
{
    if (lseek(file->descriptor, (off_t)offset, SEEK_SET) < 0)
        return cannot("write", file->path);
    return file_write(file, data, size);
}

train_status_t file_read_at(file_t *file, uint64_t offset, void *data, size_t size, size_t *got)
{
    COUNT_CALL();
    for (*got = 0; *got < size;) {
        ssize_t count =
            fault_fires("read", file->path)
                ? -1
                : pread(file->descriptor, (char *)data + *got, size - *got, (off_t)(offset + *got));
        if (count < 0 && errno != EINTR)
            return cannot("read", file->path);
        if (count == 0)
            break;
        *got += count > 0 ? (size_t)count : 0;
    }
    return TRAIN_OK;
}

train_status_t file_size(file_t *file, uint64_t *size)
{
    COUNT_CALL();
    struct stat facts;
    if (fstat(file->descriptor, &facts) != 0)
        return cannot("examine", file->path);
    *size = (uint64_t)facts.st_size;
    return TRAIN_OK;
}

train_status_t file_truncate(file_t *file, uint64_t size)
{
    COUNT_CALL();
    if (fault_fires("truncate", file->path) || ftruncate(file->descriptor, (off_t)size) != 0)
        return cannot("truncate", file->path);
    file->size = size;
    return TRAIN_OK;
}

train_status_t file_sync(file_t *file)
{
    COUNT_CALL();
    /* EINVAL: this file system has nothing to sync, as some have for directories. */
    if (fault_fires("sync", file->path) || (fsync(file->descriptor) != 0 && errno != EINVAL))
        return cannot("sync", file->path);
    return TRAIN_OK;
}

void file_start_sync(file_t *file)
{
    COUNT_CALL();
    sync_file_range(file->descriptor, 0, 0, SYNC_FILE_RANGE_WRITE);
}

train_status_t file_close(file_t *file, train_status_t status)
{
    COUNT_CALL();
    if (!file_is_open(file))
        return status;
    int saved_errno = errno;
    if (close(file->descriptor) != 0 && errno != EINTR && status == TRAIN_OK)
        status = cannot("write", file->path);
    else
        errno = saved_errno;
    free(file->path);
    *file = (file_t){0};
    return status;
}

static train_status_t read_to_end(file_t *file, size_t limit, buffer_t *contents)
{
    COUNT_CALL();
    for (;;) {
        char *room = buffer_room(contents, 4096);
        if (!room)
            return FAIL_MEMORY();
        size_t space = contents->capacity - contents->size - 1;
        ssize_t count = fault_fires("read", file->path) ? -1 : read(file->descriptor, room, space);
        if (count < 0 && errno != EINTR)
            return cannot("read", file->path);
        if (count == 0)
            return TRAIN_OK;
        contents->size += count > 0 ? (size_t)count : 0;
        if (contents->size > limit)
            return FAIL(TRAIN_ERR_LIMIT, "%s is larger than %zu bytes", file->path, limit);
    }
}

train_status_t file_load(const char *path, size_t limit, buffer_t *contents)
{
    file_t file;
    TRY(file_open(&file, path, O_RDONLY));
    return file_close(&file, read_to_end(&file, limit, contents));
}

train_status_t file_store(const char *path, int flags, const void *data, size_t size, bool durable)
{
    file_t file;
    TRY(file_open(&file, path, O_WRONLY | O_CREAT | flags));
    train_status_t status = file_write(&file, data, size);
    if (status == TRAIN_OK && durable)
        status = file_sync(&file);
    return file_close(&file, status);
}

path_t path_of_partial(const char *path)
{
    return path_format("%s/.%s.partial", path_parent(path).text, path_base_name(path));
}

train_status_t partial_commit(const char *path, train_status_t written)
{
    path_t partial = path_of_partial(path);
    train_status_t status = written == TRAIN_OK ? path_rename(partial.text, path) : written;
    if (status != TRAIN_OK) {
        int saved_errno = errno;
        unlink(partial.text);
        errno = saved_errno;
    }
    return status;
}

train_status_t file_replace(const char *path, const void *data, size_t size, bool durable)
{
    return partial_commit(
        path, file_store(path_of_partial(path).text, O_TRUNC | O_NOFOLLOW, data, size, durable));
}

train_status_t path_rename(const char *from, const char *to)
{
    COUNT_CALL();
    if (fault_fires("rename", to) || rename(from, to) != 0)
        return cannot("rename a file to", to);
    return TRAIN_OK;
}

train_status_t path_sync(const char *path)
{
    file_t file;
    TRY(file_open(&file, path, O_RDONLY));
    return file_close(&file, file_sync(&file));
}

double path_free_bytes(const char *path)
{
    COUNT_CALL();
    struct statvfs disk;
    return statvfs(path, &disk) == 0 && disk.f_blocks
               ? (double)disk.f_bavail * (double)disk.f_frsize
               : INFINITY;
}

double path_modified(const char *path)
{
    struct stat facts = {0};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor >= 0) {
        fstat(descriptor, &facts);
        close(descriptor);
    }
    return (double)facts.st_mtim.tv_sec + (double)facts.st_mtim.tv_nsec * 1e-9;
}

train_status_t path_remove(const char *path)
{
    COUNT_CALL();
    struct stat facts;
    if (lstat(path, &facts) != 0)
        return errno == ENOENT ? TRAIN_OK : cannot("remove", path);
    if (S_ISDIR(facts.st_mode)) {
        strings_auto_t listing = {0};
        TRY(directory_list(path, "", &listing));
        for (size_t i = 0; i < listing.count; i++)
            TRY(path_remove(path_join(path, listing.all[i]).text));
    }
    if (fault_fires("remove", path) || (remove(path) != 0 && errno != ENOENT))
        return cannot("remove", path);
    return TRAIN_OK;
}

void path_discard(const char *path)
{
    saved_error_t cause = error_save(TRAIN_ERR_IO);
    if (path_remove(path) != TRAIN_OK)
        error_restore(&cause);
}

void directory_remove_prefixed(const char *path, const char *prefix)
{
    strings_auto_t names = {0};
    directory_list(path, prefix, &names);
    for (size_t i = 0; i < names.count; i++)
        path_remove(path_join(path, names.all[i]).text);
}

static int make_directory(const char *path)
{
    COUNT_CALL();
    return fault_fires("mkdir", path) ? -1 : mkdir(path, 0777);
}

train_status_t directory_create(const char *path, bool exclusive)
{
    int result = make_directory(path);
    if (result != 0 && errno == ENOENT) {
        path_t partial = path_format("%s", path);
        for (char *slash = partial.text; *slash && (slash = strchr(slash + 1, '/'));) {
            *slash = '\0';
            if (!path_exists(partial.text) && make_directory(partial.text) != 0 && errno != EEXIST)
                return cannot("create the directory", partial.text);
            *slash = '/';
        }
        result = make_directory(path);
    }
    if (result == 0 || (errno == EEXIST && !exclusive && path_is_directory(path)))
        return TRAIN_OK;
    return cannot("create the directory", path);
}

train_status_t directory_create_alone(const char *path)
{
    return make_directory(path) == 0 ? TRAIN_OK : cannot("create the directory", path);
}

train_status_t directory_list(const char *path, const char *prefix, strings_t *listing)
{
    COUNT_CALL();
    *listing = (strings_t){0};
    DIR *directory = fault_fires("list", path) ? NULL : opendir(path);
    if (!directory)
        return cannot("list", path);
    train_status_t status = TRAIN_OK;
    for (const struct dirent *entry;
         status == TRAIN_OK && (errno = 0, entry = readdir(directory));) {
        const char *name = entry->d_name;
        if (text_starts_with(name, prefix) && !text_equals(name, ".") && !text_equals(name, "..")
            && !strings_add(listing, "%s", name))
            status = FAIL_MEMORY();
    }
    status = status == TRAIN_OK && errno ? cannot("list", path) : status;
    closedir(directory);
    strings_sort_unique(listing);
    return status;
}
