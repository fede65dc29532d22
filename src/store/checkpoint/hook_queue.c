#include "store/checkpoint/hook_queue.h"

#include "store/checkpoint/checkpoint.h"
#include "store/checkpoint/holds.h"
#include "store/file_names.h"

static path_t mark_path(const char *trial_dir, const char *prefix, const char *name)
{
    return path_format("%s/%s%s", trial_dir, prefix, name);
}

static bool has_mark(const strings_t *listing, const char *prefix, const char *name)
{
    char mark[NAME_MAX + 1];
    snprintf(mark, sizeof mark, "%s%s", prefix, name);
    return strings_contain(listing, mark);
}

/* Lists the checkpoints for which `test` holds. The marks are read first: a checkpoint that
 * trainrun is deleting goes before its mark does. */
static train_status_t list_where(const char *trial_dir,
                                 bool (*test)(const strings_t *marks, const char *name),
                                 strings_t *names, size_t *total)
{
    strings_auto_t marks = {0}, all = {0};
    TRY(directory_list(trial_dir, ".", &marks));
    TRY(checkpoint_list(trial_dir, &all));
    *total = all.count;
    for (size_t i = 0; i < all.count; i++)
        if (test(&marks, all.all[i]) && !strings_add(names, "%s", all.all[i]))
            return FAIL_MEMORY();
    return TRAIN_OK;
}

static bool is_wanted(const strings_t *marks, const char *name)
{
    return !has_mark(marks, UNWANTED_PREFIX, name);
}

static bool is_queued(const strings_t *marks, const char *name)
{
    return has_mark(marks, QUEUED_PREFIX, name) || !is_wanted(marks, name);
}

train_status_t checkpoint_list_wanted(const char *trial_dir, strings_t *names, size_t *total)
{
    return list_where(trial_dir, is_wanted, names, total);
}

train_status_t hook_queue_list(const char *trial_dir, strings_t *names)
{
    return list_where(trial_dir, is_queued, names, &(size_t){0});
}

train_status_t hook_queue_add(const char *trial_dir, const char *name)
{
    /* The name is used again if the user has deleted the newest checkpoints. */
    unlink(mark_path(trial_dir, UNWANTED_PREFIX, name).text);
    return file_store(mark_path(trial_dir, QUEUED_PREFIX, name).text, O_NOFOLLOW, "", 0, false);
}

bool hook_queue_is_unwanted(const char *trial_dir, const char *name)
{
    return path_exists(mark_path(trial_dir, UNWANTED_PREFIX, name).text);
}

bool hook_queue_take_unwanted(const char *trial_dir, const char *name)
{
    path_t place = mark_path(trial_dir, QUEUED_PREFIX, name);
    if (rename(place.text, mark_path(trial_dir, UNWANTED_PREFIX, name).text) == 0
        || hook_queue_is_unwanted(trial_dir, name)) /* by another rank that makes room */
        return true;
    /* A full disk may refuse even a rename, and is then in need of the deletion. */
    unlink(place.text);
    return false;
}

void hook_queue_ask_for_room(const char *trial_dir)
{
    file_store(mark_path(trial_dir, UNWANTED_PREFIX, "all").text, O_NOFOLLOW, "", 0, false);
}

bool hook_queue_take_plea_for_room(const char *trial_dir)
{
    return unlink(mark_path(trial_dir, UNWANTED_PREFIX, "all").text) == 0;
}

train_status_t hook_queue_release(const char *trial_dir, const char *name, trash_t *trash)
{
    path_t hold = mark_path(trial_dir, QUEUED_PREFIX, name);
    if (unlink(hold.text) == 0)
        return TRAIN_OK;
    if (errno != ENOENT)
        return FAIL(TRAIN_ERR_IO, "cannot remove %s: %s", hold.text, strerror(errno));

    strings_auto_t marks = {0}, all = {0};
    TRY(directory_list(trial_dir, UNWANTED_PREFIX, &marks));
    TRY(checkpoint_list(trial_dir, &all));
    /* If the later ones have been set aside meanwhile, the trial goes on from this one. */
    bool is_needed =
        !all.count || checkpoint_number(all.all[all.count - 1]) <= checkpoint_number(name);
    bool goes = !is_wanted(&marks, name) && !is_needed
                && path_exists(path_join(trial_dir, name).text)
                && !checkpoint_is_held(trial_dir, name);
    train_status_t status = goes ? trash_add(trash, path_join(trial_dir, name).text) : TRAIN_OK;
    TRY(path_remove(mark_path(trial_dir, UNWANTED_PREFIX, name).text));
    return status;
}

void hook_queue_forget(const char *trial_dir)
{
    directory_remove_prefixed(trial_dir, QUEUED_PREFIX);
    directory_remove_prefixed(trial_dir, UNWANTED_PREFIX);
}
