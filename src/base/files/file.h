/* Files and directories. Every failure sets error text that names the path, and keeps errno. */
#pragma once

#include "base/buffer.h"
#include "base/strings.h"

#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>

/* A path by value, to spare allocations. One that is too long is kept so that using it fails. */
typedef struct path {
    char text[PATH_MAX + 1];
} path_t;

path_t path_format(const char *format, ...) PRINTF_LIKE(1);
path_t path_join(const char *directory, const char *name);
path_t path_parent(const char *path);
/* Expands a leading "~/", and resolves what exists of the path. */
path_t path_absolute(const char *path);
const char *path_base_name(const char *path);
/* TRAIN_ERR_SETTING for one such as s3://bucket, which would become a local folder named "s3:". */
train_status_t path_refuse_url(const char *path, const char *origin);
bool path_exists(const char *path);
bool path_is_directory(const char *path);
bool path_is_link(const char *path);

/* Was the latest failure of a file operation for want of room, on the disk or in a quota? */
static inline bool errno_is_lack_of_room(void)
{
    return errno == ENOSPC || errno == EDQUOT;
}

/* What the file system has left for us; infinite if it does not say. It knows of no quota. */
double path_free_bytes(const char *path);

/* From now on, *count is how many of the operations below are waiting for the file system. */
void file_count_calls_in(atomic_int *count);

/* Closed when zeroed. */
typedef struct file {
    int descriptor;
    char *path;
    uint64_t size; /* as this handle left it, if it was opened with O_APPEND */
} file_t;

static inline bool file_is_open(const file_t *file)
{
    return file->path != NULL;
}

/* Writing with O_APPEND or O_NOFOLLOW goes to a file that has no other name: see file_make_own. */
train_status_t file_open(file_t *file, const char *path, int flags);
train_status_t file_write(file_t *file, const void *data, size_t size);
/* For a log that we will not read back. What is well behind its end leaves the page cache. */
train_status_t file_append(file_t *file, const void *data, size_t size);
train_status_t file_write_at(file_t *file, uint64_t offset, const void *data, size_t size);
/* Falls short of `size` only at the end of the file. */
train_status_t file_read_at(file_t *file, uint64_t offset, void *data, size_t size, size_t *got);
train_status_t file_size(file_t *file, uint64_t *size);
train_status_t file_truncate(file_t *file, uint64_t size);
train_status_t file_sync(file_t *file);
/* Sets the disk to work on what has been written so far, so that a sync finds less to do. */
void file_start_sync(file_t *file);
/* Returns `status` if that is a failure, keeping its text; else how closing went. */
train_status_t file_close(file_t *file, train_status_t status);

/* Appends a whole file or pipe to `contents`; TRAIN_ERR_LIMIT beyond `limit` bytes. */
train_status_t file_load(const char *path, size_t limit, buffer_t *contents);
/* `flags` adds to O_WRONLY | O_CREAT. */
train_status_t file_store(const char *path, int flags, const void *data, size_t size, bool durable);
/* Readers see the old contents or the new. If `durable`, that holds through a power cut too. */
train_status_t file_replace(const char *path, const void *data, size_t size, bool durable);
/* The two ends of that: where the new contents are written, and the rename that puts them at
 * `path`. If they were not `written`, they are removed. */
path_t path_of_partial(const char *path);
train_status_t partial_commit(const char *path, train_status_t written);

train_status_t path_rename(const char *from, const char *to);
/* For a file or a directory. */
train_status_t path_sync(const char *path);
/* In Unix seconds, or 0 for a file that is gone. It is opened, which makes NFS ask the server. */
double path_modified(const char *path);
/* Removes a file or a whole tree, following no link. Nothing there is no failure. */
train_status_t path_remove(const char *path);
/* The same while cleaning up after a failure, whose error text it keeps. */
void path_discard(const char *path);

/* Removes, as far as it can, whatever in a directory has a name that starts with `prefix`. */
void directory_remove_prefixed(const char *path, const char *prefix);

/* With its parents. If `exclusive`, one that exists is a failure, with errno at EEXIST. */
train_status_t directory_create(const char *path, bool exclusive);

/* A new one, without its parents: a trial that has been moved must not reappear at its old path. */
train_status_t directory_create_alone(const char *path);
/* The names that start with `prefix`, in byte order. Free it whether or not this fails. */
train_status_t directory_list(const char *path, const char *prefix, strings_t *listing);
