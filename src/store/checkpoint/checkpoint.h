/* Checkpoint directories: their names, and the checksums of their files. */
#pragma once

#include "store/checkpoint/manifest.h"

/* The names of a trial's checkpoints, oldest first. Free it whether or not this fails. */
train_status_t checkpoint_list(const char *trial_dir, strings_t *names);
/* The same of files that are called after checkpoints, without their suffix. */
train_status_t checkpoint_list_files(const char *directory, const char *suffix, strings_t *names);
/* From such a name. */
int64_t checkpoint_number(const char *name);
path_t checkpoint_name(int64_t number);

/* One that no checkpoint of the trial has, nor one that was set aside or has left its scores. */
train_status_t checkpoint_next_name(const char *trial_dir, path_t *name);

/* Adds the files below `directory`, without checksums, and syncs its subdirectories. */
train_status_t checkpoint_find_files(const char *directory, manifest_t *manifest);

/* Ranks split a list of files, by size, without talking. */
typedef struct file_share {
    int rank, size;
    bool skips_state; /* its files are verified as they are restored */
} file_share_t;

/* With `checksums`, it syncs this rank's share and sets checksums[i] for each file in it. Without,
 * it gives TRAIN_ERR_FORMAT if one is missing or has changed. */
train_status_t checkpoint_read_share(const char *directory, const manifest_t *manifest,
                                     file_share_t share, int64_t *checksums);
/* TRAIN_ERR_FORMAT if the manifest, which may have come from anywhere, puts it elsewhere. */
train_status_t checkpoint_locate_file(const char *directory, const manifest_file_t *entry,
                                      path_t *path);

/* A new file in a staging directory. Whichever rank is first makes that, so none waits for another.
 */
train_status_t checkpoint_create_file(file_t *file, const char *path);
/* For reading. TRAIN_ERR_FORMAT if it is missing, or is a pipe or a device, which might never end.
 */
train_status_t checkpoint_open_file(file_t *file, const char *path);
/* TRAIN_ERR_FORMAT if the file ends before the range does. */
train_status_t checkpoint_read_range(file_t *file, uint64_t offset, void *to, size_t bytes);

/* Stores the manifest, then gives the directory its name in one rename. */
train_status_t checkpoint_publish(const char *staging_dir, const manifest_t *manifest,
                                  const char *path);

/* Commits an empty checkpoint under a working name in `directory`, and removes it. */
train_status_t checkpoint_try_commit(const char *directory);

/* Into a zeroed one, that of the newest of `names` whose manifest is not damaged. It stays zeroed
 * if there is none. */
train_status_t checkpoint_load_newest(const char *trial_dir, const strings_t *names,
                                      manifest_t *manifest, int64_t *number);

/* Renames a checkpoint so that nothing takes it for one again. */
train_status_t checkpoint_set_aside(const char *trial_dir, const char *name, const char *prefix);
/* At once, for a user who waits for that. A kill part of the way leaves no incomplete checkpoint.
 */
train_status_t checkpoint_delete(const char *trial_dir, const char *name);
