#include "store/snapshots/place.h"

#include "formats/crc32c.h"
#include "store/checkpoint/checkpoint.h"
#include "store/file_names.h"
#include "store/record/lock.h"
#include "store/record/record.h"
#include "store/snapshots/seal.h"

#include <sys/file.h>

#define TRIAL_LINK "trial"

static path_t name_prefix(void)
{
    return path_format("libtrain-%u-", (unsigned)geteuid());
}

/* A copy of a trial has the same id, and a new trial may have the same path. */
path_t snapshot_directory(const char *local_storage, const char *trial_dir, const char *trial_id)
{
    return path_format("%s/%s%08" PRIx32 "%08" PRIx32, local_storage, name_prefix().text,
                       crc32c(0, trial_dir, strlen(trial_dir)),
                       crc32c(0, trial_id, strlen(trial_id)));
}

path_t snapshot_slot_directory(const char *directory, bool is_copy, int slot)
{
    return path_format("%s/%s_%d", directory, is_copy ? "copy" : "snapshot", slot);
}

bool snapshot_directory_is_own(const char *directory)
{
    struct stat facts;
    return lstat(directory, &facts) == 0 && S_ISDIR(facts.st_mode) && facts.st_uid == geteuid()
           && !(facts.st_mode & (S_IRWXG | S_IRWXO));
}

void snapshot_directory_remove(const char *directory)
{
    if (snapshot_directory_is_own(directory))
        path_discard(directory);
}

static train_status_t make_private(const char *directory)
{
    if (mkdir(directory, S_IRWXU) != 0 && errno != EEXIST)
        return FAIL(TRAIN_ERR_IO, "cannot create %s: %s", directory, strerror(errno));
    return snapshot_directory_is_own(directory)
               ? TRAIN_OK
               : FAIL(TRAIN_ERR_IO, "%s is not a directory of this user's alone", directory);
}

train_status_t snapshot_place_make(snapshot_place_t *place)
{
    const char *directory = place->directory.text;
    TRY(directory_create(path_parent(directory).text, false));
    TRY(make_private(directory));
    file_close(&place->held, TRAIN_ERR_IO);
    TRY(file_open(&place->held, directory, O_RDONLY | O_DIRECTORY));
    flock(place->held.descriptor, LOCK_SH);
    if (symlink(place->trial_dir, path_join(directory, TRIAL_LINK).text) != 0 && errno != EEXIST)
        return FAIL(TRAIN_ERR_IO, "cannot write in %s: %s", directory, strerror(errno));
    for (int slot = 0; slot < OWN_SLOTS + COPY_SLOTS; slot++)
        TRY(make_private(
            snapshot_slot_directory(directory, slot >= OWN_SLOTS, slot % OWN_SLOTS).text));
    return TRAIN_OK;
}

static bool has_later_step(const char *directory, int64_t next_step)
{
    AUTO(held_seals_free) held_seals_t seals = {0};
    bool has_one = held_seals_load(&seals, directory, 0, 1) != TRAIN_OK;
    for (size_t i = 0; i < seals.count; i++)
        has_one |= seals.all[i].seal.next_step > next_step;
    return has_one;
}

static bool is_superseded(const char *directory, const char *trial_dir)
{
    record_auto_t record = {0};
    strings_auto_t names = {0};
    manifest_auto_t newest = {0};
    int64_t number;
    /* Without its storage, the trial may only be out of this host's sight. */
    if (!path_exists(trial_dir))
        return errno == ENOENT && path_exists(path_parent(path_parent(trial_dir).text).text);
    if (record_load(trial_dir, &record) != TRAIN_OK)
        return false;
    return !record.snapshots_in
           || (checkpoint_list(trial_dir, &names) == TRAIN_OK
               && checkpoint_load_newest(trial_dir, &names, &newest, &number) == TRAIN_OK
               && !has_later_step(directory, newest.next_step));
}

static void clear_if_unneeded(const char *directory, bool needs_room)
{
    path_t trial_dir = {""};
    file_t held;
    if (!snapshot_directory_is_own(directory)
        || readlink(path_join(directory, TRIAL_LINK).text, trial_dir.text, PATH_MAX) <= 0
        || file_open(&held, directory, O_RDONLY | O_DIRECTORY) != TRAIN_OK)
        return;
    bool is_unused = flock(held.descriptor, LOCK_EX | LOCK_NB) == 0;
    flock(held.descriptor, LOCK_UN); /* or a rank would wait for our look at its storage */
    file_close(&held, TRAIN_ERR_IO);
    if (!is_unused)
        return;
    if (is_superseded(directory, trial_dir.text)) {
        path_discard(directory);
    } else if (needs_room && !lock_is_held(trial_dir.text)) {
        say("to make room, removing the snapshots that a dead job of %s has left", trial_dir.text);
        path_discard(directory);
    }
}

void snapshot_directory_clear_others(const char *directory, bool needs_room)
{
    path_t local_storage = path_parent(directory);
    strings_auto_t names = {0};
    directory_list(local_storage.text, name_prefix().text, &names);
    for (size_t i = 0; i < names.count; i++)
        if (!text_equals(names.all[i], path_base_name(directory)))
            clear_if_unneeded(path_join(local_storage.text, names.all[i]).text, needs_room);
}
