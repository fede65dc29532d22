/* The directory in a host's local storage that holds one trial's snapshots. It has the same path on
 * every host, and only its owner may enter it. */
#pragma once

#include "base/base.h"

/* Of a rank's own share: one that is whole, one that is being taken, and one that a save is being
 * written from. Of another host's: the first two. */
enum {
    OWN_SLOTS = 3,
    COPY_SLOTS = 2
};

/* What they may take of the memory that is left, and of the local storage, which MPI and data
 * loaders use too. */
#define MOST_OF_MEMORY 0.75
#define MOST_OF_LOCAL_STORAGE 0.5

path_t snapshot_directory(const char *local_storage, const char *trial_dir, const char *trial_id);
path_t snapshot_slot_directory(const char *directory, bool is_copy, int slot);
/* Does it exist, and is it beyond any other user's reach? */
bool snapshot_directory_is_own(const char *directory);
void snapshot_directory_remove(const char *directory);

/* A rank's use of it, which keeps other jobs from clearing it. Set the first two. */
typedef struct snapshot_place {
    path_t directory;
    const char *trial_dir;
    file_t held;
} snapshot_place_t;

/* Makes whatever is missing of it. */
train_status_t snapshot_place_make(snapshot_place_t *place);

/* Removes those of this user's other trials in the same local storage that are of no more use. If
 * the job `needs_room`, those of jobs that are dead go too. */
void snapshot_directory_clear_others(const char *directory, bool needs_room);
