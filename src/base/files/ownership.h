/* Telling our own files from those that a link, a copy or another program has put in their place.
 */
#pragma once

#include "base/files/file.h"

/* Sees to it that writing to `path` changes nothing under another name. A symbolic or hard link
 * gives way to a copy of its contents, or to nothing if they are not wanted. */
train_status_t file_make_own(const char *path, bool keep_contents);
/* Creates the directory. A symbolic link in its place is renamed, to end in ".linked". */
train_status_t directory_make_own(const char *path);

/* Puts a durable copy of an open file at `path`, in one rename. */
train_status_t file_copy_to(file_t *file, const char *path);
/* Replaces a file with a copy of itself, which nobody who has it open now can write to. */
train_status_t file_renew(const char *path);

/* What others have done to a file that was opened with O_APPEND. */
typedef enum file_change {
    FILE_UNCHANGED, /* or it cannot be told just now */
    FILE_DISPLACED, /* its path leads to another file, or to none */
    FILE_RESIZED,
} file_change_t;
file_change_t file_find_change(const file_t *file);

/* A line of text that tells a directory from its copies. It still fits after the directory has been
 * moved, and on a host that mounts it elsewhere. */
path_t directory_identity(const char *path);
/* True only if the file holds such a line, and that is another directory's. */
bool file_names_other_directory(const char *file, const char *directory);
