#include "store/checkpoint/holds.h"

#include "store/file_names.h"
#include "store/record/record.h"

#define PIN_OWNER "pin" /* a trial's or a sweep's name has more to it */

static path_t hold_path(const char *checkpoint, const char *owner)
{
    return path_format("%s/" HOLDS_DIRECTORY "/%s@%s", path_parent(checkpoint).text,
                       path_base_name(checkpoint), path_base_name(owner));
}

train_status_t hold_place(const char *checkpoint, const char *owner)
{
    path_t trial_dir = path_parent(checkpoint);
    if (!text_starts_with(path_base_name(checkpoint), CHECKPOINT_PREFIX)
        || !path_exists(path_join(trial_dir.text, TRIAL_FILE).text))
        return TRAIN_OK;
    TRY(directory_make_own(path_join(trial_dir.text, HOLDS_DIRECTORY).text));
    return file_replace(hold_path(checkpoint, owner).text, owner, strlen(owner), true);
}

void hold_release(const char *checkpoint, const char *owner)
{
    unlink(hold_path(checkpoint, owner).text);
}

/* One that cannot be looked into may still be in need. */
static bool has_lapsed(const char *owner)
{
    strings_auto_t own = {0};
    record_auto_t record = {0};
    if (text_equals(owner, PIN_OWNER))
        return false;
    if (!path_exists(owner))
        return errno == ENOENT;
    return (directory_list(owner, CHECKPOINT_PREFIX, &own) == TRAIN_OK && own.count)
           || (record_load(owner, &record) == TRAIN_OK && trial_status_is_success(record.status));
}

void hold_release_if_lapsed(const char *checkpoint, const char *owner)
{
    if (has_lapsed(owner))
        hold_release(checkpoint, owner);
}

train_status_t checkpoint_pin(const char *checkpoint)
{
    return hold_place(checkpoint, PIN_OWNER);
}

train_status_t checkpoint_unpin(const char *checkpoint)
{
    return path_remove(hold_path(checkpoint, PIN_OWNER).text);
}

bool checkpoint_is_pinned(const char *checkpoint)
{
    return path_exists(hold_path(checkpoint, PIN_OWNER).text);
}

static bool has_holds(const char *trial_dir, const char *name, bool counts_pin)
{
    path_t directory = path_join(trial_dir, HOLDS_DIRECTORY);
    strings_auto_t holds = {0};
    if (!path_exists(directory.text))
        return errno != ENOENT;
    bool is_held =
        directory_list(directory.text, path_format("%s@", name).text, &holds) != TRAIN_OK;
    for (size_t i = 0; i < holds.count; i++) {
        path_t path = path_join(directory.text, holds.all[i]);
        buffer_auto_t owner = {0};
        if (!counts_pin && text_equals(strchr(holds.all[i], '@') + 1, PIN_OWNER))
            continue;
        if (file_load(path.text, PATH_MAX, &owner) == TRAIN_OK && has_lapsed(buffer_text(&owner)))
            unlink(path.text);
        else
            is_held |= path_exists(path.text);
    }
    return is_held;
}

bool checkpoint_is_held(const char *trial_dir, const char *name)
{
    return has_holds(trial_dir, name, true);
}

bool checkpoint_is_borrowed(const char *trial_dir, const char *name)
{
    return has_holds(trial_dir, name, false);
}
