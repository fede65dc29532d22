#include "store/record/moved_directory.h"

#include "store/file_names.h"

/* The links that move_follow leaves end in "/.", which tells them from a user's. */
static bool is_forwarding_link(const char *path)
{
    path_t target = {""};
    return readlink(path, target.text, sizeof target.text - 1) > 1
           && text_equals(strrchr(target.text, '/'), "/.");
}

bool move_follow(const file_t *lock_file)
{
    file_t moved = *lock_file;
    path_t now = {""}, old = path_parent(lock_file->path);
    moved.path = now.text;
    if (readlink(path_format("/proc/self/fd/%d", moved.descriptor).text, now.text,
                 sizeof now.text - 1)
            <= 0
        || file_find_change(&moved) == FILE_DISPLACED
        || !text_equals(path_base_name(now.text), path_base_name(lock_file->path)))
        return false;
    now = path_parent(now.text);
    /* In the way may be the link of an earlier move, or an empty directory that a save has made. */
    if (file_find_change(lock_file) == FILE_DISPLACED) {
        if (is_forwarding_link(old.text) && !path_exists(old.text))
            unlink(old.text);
        rmdir(old.text);
        directory_create(path_parent(old.text).text, false);
        if (symlink(path_join(now.text, ".").text, old.text) == 0)
            say("%s was moved to %s. The job goes on there, through a link that it removes at its "
                "end",
                old.text, now.text);
    }
    return file_find_change(lock_file) != FILE_DISPLACED;
}

void move_forget_if_last(const char *directory)
{
    strings_auto_t holders = {0};
    if (is_forwarding_link(directory)
        && directory_list(directory, LOCK_PREFIX, &holders) == TRAIN_OK && !holders.count)
        unlink(directory);
}
