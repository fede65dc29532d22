#include "base/base.h"

enum {
    COPY_BYTES = 256 << 10
};

static train_status_t copy_contents(file_t *from, file_t *to)
{
    AUTO_FREE char *block = memory_resize(NULL, COPY_BYTES);
    struct stat facts;
    if (!block)
        return FAIL_MEMORY();
    if (fstat(from->descriptor, &facts) == 0)
        fchmod(to->descriptor, (facts.st_mode & 0666) | S_IWUSR);
    size_t got = COPY_BYTES;
    for (uint64_t offset = 0; got == COPY_BYTES; offset += got) {
        TRY(file_read_at(from, offset, block, COPY_BYTES, &got));
        TRY(file_write(to, block, got));
    }
    return file_sync(to);
}

train_status_t file_copy_to(file_t *file, const char *path)
{
    path_t partial = path_of_partial(path);
    file_t copy;
    TRY(file_open(&copy, partial.text, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW));
    return partial_commit(path, file_close(&copy, copy_contents(file, &copy)));
}

train_status_t file_renew(const char *path)
{
    file_t file;
    TRY(file_open(&file, path, O_RDONLY | O_NONBLOCK));
    return file_close(&file, file_copy_to(&file, path));
}

train_status_t file_make_own(const char *path, bool keep_contents)
{
    struct stat facts;
    if (lstat(path, &facts) != 0 || S_ISDIR(facts.st_mode)
        || (S_ISREG(facts.st_mode) && facts.st_nlink <= 1))
        return TRAIN_OK;
    if (!keep_contents)
        return path_remove(path);
    if (stat(path, &facts) == 0)
        return S_ISREG(facts.st_mode) ? file_renew(path) : path_remove(path);
    /* What it leads to may only be out of reach for now, so the link is worth keeping. */
    return path_rename(path, path_format("%s.linked", path).text);
}

train_status_t directory_make_own(const char *path)
{
    /* Another process may get there first. */
    if (path_is_link(path))
        path_rename(path, path_format("%s.linked", path).text);
    return path_is_link(path) ? FAIL(TRAIN_ERR_IO, "%s is a link that cannot be set aside", path)
                              : directory_create(path, false);
}

file_change_t file_find_change(const file_t *file)
{
    struct stat held, named;
    if (fstat(file->descriptor, &held) != 0)
        return errno == ESTALE ? FILE_DISPLACED : FILE_UNCHANGED;
    if (stat(file->path, &named) != 0)
        return errno == ENOENT || errno == ENOTDIR || errno == ESTALE ? FILE_DISPLACED
                                                                      : FILE_UNCHANGED;
    if (named.st_ino != held.st_ino || named.st_dev != held.st_dev)
        return FILE_DISPLACED;
    return (uint64_t)held.st_size == file->size ? FILE_UNCHANGED : FILE_RESIZED;
}

/* The inode survives a move, and the path a file system whose inodes are not stable. */
path_t directory_identity(const char *path)
{
    struct stat facts;
    if (stat(path, &facts) != 0)
        return path_format("%s", "");
    return path_format("%ju %s\n", (uintmax_t)facts.st_ino, path_absolute(path).text);
}

bool file_names_other_directory(const char *file, const char *directory)
{
    path_t own = directory_identity(directory), named = {""};
    int descriptor = open(file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return false;
    ssize_t size = read(descriptor, named.text, sizeof named.text - 1);
    close(descriptor);
    const char *own_path = strchr(own.text, ' '), *named_path = strchr(named.text, ' ');
    return size > 0 && named.text[size - 1] == '\n' && own_path && named_path
           && strncmp(own.text, named.text, (size_t)(own_path - own.text) + 1) != 0
           && !text_equals(own_path, named_path);
}
